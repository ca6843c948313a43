// The kinds of value that a setting can have. A Field ties a kind to the variable that it sets,
// which must outlive it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "base/url.h"
#include "base/url_path.h"
#include "proxy/config/node.h"

namespace rmproxy::config {

struct Field {
  std::function<Result<>(const Node&)> read;
  std::function<std::string()> show;  // Empty while the variable is unset.
};

namespace field {

// What the other kinds are made of.
Field scalar(std::function<Result<>(const std::string&)> read, std::function<std::string()> show);
Result<std::size_t> index_of(std::string_view word, std::span<const std::string_view> words);
Result<std::uint64_t> parse_count(std::string_view text, std::uint64_t least, std::uint64_t most);
Result<Url> parse_url(const std::string& text);  // It may hold spaces and what is not ASCII.
Field list_of(const Field& item);                // A lone value counts as a list of one.

// `parse` makes a Result of the given text, and `show` makes text of the value.
template <typename Value, typename Parse, typename Show = std::identity>
Field parsed(Value& value, Parse parse, Show show = {}) {
  const auto read = [&value, parse](const std::string& given) -> Result<> {
    auto result = parse(given);
    if (!result) return result.error();
    value = static_cast<Value>(std::move(*result));
    return {};
  };
  return scalar(read, [&value, show] { return std::invoke(show, value); });
}

// Likewise for each item of a list.
template <typename Item, typename Parse, typename Show = std::identity>
Field parsed_list(std::vector<Item>& values, Parse parse, Show show = {}) {
  const auto read = [&values, parse](const std::string& given) -> Result<> {
    Result<Item> item = parse(given);
    if (!item) return item.error();
    values.push_back(std::move(*item));
    return {};
  };
  return list_of(scalar(read, [&values, show] {
    std::string all;
    for (const Item& item : values) all += (all.empty() ? "" : ", ") + std::invoke(show, item);
    return all;
  }));
}

Field text(std::string& value);
Field texts(std::vector<std::string>& values);
Field flag(bool& value);
Field duration(Duration& value, Duration least = Duration(1));
Field timer(Duration& value, Duration least = Duration(1));  // A bare number is milliseconds.
Field rate(double& value);                                   // Above 0; it is unset at 0.
Field size(std::uint64_t& value, std::uint64_t least = 1);
Field url(std::shared_ptr<const Url>& value);
Field urls(std::vector<Url>& values);
Field base_url(std::string& value);  // Loses the slash at its end.
Field url_path(std::string& value);  // Percent-encoded, as it is on the wire.
Field listen_address(std::string& value);

// A relative path starts at `folder`.
Field path(std::filesystem::path& value, const std::filesystem::path& folder);
Field existing_file(std::string& value, const std::filesystem::path& folder);
Field file_or_url(std::string& value, const std::filesystem::path& folder);

template <typename Count>
Field count(Count& value, std::uint64_t least = 1,
            std::uint64_t most = std::numeric_limits<std::uint32_t>::max()) {
  const auto parse = [=](const std::string& given) { return parse_count(given, least, most); };
  return parsed(value, parse, [](Count number) { return std::to_string(number); });
}

template <typename Meaning>
using Words = std::vector<std::pair<std::string_view, Meaning>>;

template <typename Meaning>
std::string word_for(const Meaning& value, const Words<Meaning>& words) {
  for (const auto& [word, meaning] : words) {
    if (meaning == value) return std::string(word);
  }
  return {};
}

template <typename Meaning>
Result<Meaning> meaning_of(std::string_view word, const Words<Meaning>& words) {
  std::vector<std::string_view> names(words.size());
  for (std::size_t i = 0; i < words.size(); ++i) names[i] = words[i].first;
  const Result<std::size_t> index = index_of(word, names);
  if (!index) return index.error();
  return words[*index].second;
}

template <typename Meaning>
Field one_of(Meaning& value, const Words<Meaning>& words) {
  const auto parse = [words](const std::string& given) { return meaning_of(given, words); };
  return parsed(value, parse, [words](const Meaning& meant) { return word_for(meant, words); });
}

}  // namespace field

}  // namespace rmproxy::config
