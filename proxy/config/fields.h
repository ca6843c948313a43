// The kinds of value that a setting can have. A Field ties a kind to the variable that it sets,
// which must outlive it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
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
  const auto read = [&value, least, most](const std::string& given) -> Result<> {
    const Result<std::uint64_t> number = parse_count(given, least, most);
    if (!number) return number.error();
    value = static_cast<Count>(*number);
    return {};
  };
  return scalar(read, [&value] { return std::to_string(value); });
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
Field one_of(Meaning& value, const Words<Meaning>& words) {
  const auto read = [&value, words](const std::string& given) -> Result<> {
    std::vector<std::string_view> names(words.size());
    for (std::size_t i = 0; i < words.size(); ++i) names[i] = words[i].first;
    const Result<std::size_t> index = index_of(given, names);
    if (!index) return index.error();
    value = words[*index].second;
    return {};
  };
  return scalar(read, [&value, words] { return word_for(value, words); });
}

}  // namespace field

}  // namespace rmproxy::config
