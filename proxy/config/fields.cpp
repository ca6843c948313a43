// Reads and shows each kind of value.
#include "proxy/config/fields.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <system_error>

#include "base/text.h"
#include "proxy/config/units.h"

namespace rmproxy::config {

namespace field {
namespace {

// "ExactlyOnce", "exactly-once" and "exactly_once" are one word.
std::string bare_word(std::string_view word) {
  std::string bare;
  for (const char c : word) {
    if (c != '-' && c != '_') bare += to_lower(c);
  }
  return bare;
}

// A lone value counts as a list of one.
Field list_of(const Field& item) {
  const auto read = [item](const Node& node) -> Result<> {
    if (node.kind != Node::Kind::list) return item.read(node);
    for (const Node& child : node.children) {
      if (Result<> done = item.read(child); !done) return done;
    }
    return {};
  };
  return {read, item.show};
}

Field parsed_text(std::string& value,
                  std::function<Result<std::string>(const std::string&)> parse) {
  const auto read = [&value, parse = std::move(parse)](const std::string& given) -> Result<> {
    Result<std::string> parsed = parse(given);
    if (!parsed) return parsed.error();
    value = std::move(*parsed);
    return {};
  };
  return scalar(read, [&value] { return value; });
}

Result<std::string> readable_file(const std::filesystem::path& file) {
  std::error_code error;
  if (std::filesystem::is_directory(file, error)) {
    return Error{fmt::format("{} is a folder, not a file", file.string())};
  }
  if (::access(file.c_str(), R_OK) != 0) {
    error.assign(errno, std::generic_category());
    return Error{fmt::format("cannot read {}: {}", file.string(), error.message())};
  }
  return file.string();
}

Field time_span(Duration& value, Duration least, Result<Duration> (*parse)(std::string_view)) {
  const auto read = [&value, least, parse](const std::string& given) -> Result<> {
    const Result<Duration> parsed = parse(given);
    if (!parsed) return parsed.error();
    if (*parsed < least) return Error{"must be at least " + format_duration(least)};
    value = *parsed;
    return {};
  };
  return scalar(read, [&value] { return format_duration(value); });
}

}  // namespace

Field scalar(std::function<Result<>(const std::string&)> read, std::function<std::string()> show) {
  const auto read_node = [read = std::move(read)](const Node& node) -> Result<> {
    if (node.kind != Node::Kind::scalar) return Error{"takes a single value"};
    if (node.text.empty()) return Error{"is empty; give it a value or leave it out"};
    return read(node.text);
  };
  return {read_node, std::move(show)};
}

Result<std::size_t> index_of(std::string_view word, std::span<const std::string_view> words) {
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (bare_word(words[i]) == bare_word(word)) return i;
  }
  return Error{fmt::format(R"("{}" is not one of "{}")", word, fmt::join(words, R"(", ")"))};
}

Result<std::uint64_t> parse_count(std::string_view text, std::uint64_t least, std::uint64_t most) {
  const auto number = parse_integer<std::uint64_t>(text);
  if (number && *number >= least && *number <= most) return *number;
  return Error{fmt::format("\"{}\" is not a whole number from {} to {}", text, least, most)};
}

Field text(std::string& value) {
  return parsed_text(value, [](const std::string& given) { return given; });
}

Field texts(std::vector<std::string>& values) {
  const auto read = [&values](const std::string& given) -> Result<> {
    values.push_back(given);
    return {};
  };
  return list_of(scalar(read, [&values] { return fmt::format("{}", fmt::join(values, ", ")); }));
}

Field flag(bool& value) { return one_of(value, {{"true", true}, {"false", false}}); }

Field rate(double& value) {
  const auto read = [&value](std::string_view given) -> Result<> {
    double number = 0;
    const auto [end, error] = std::from_chars(given.begin(), given.end(), number);
    if (error != std::errc{} || end != given.end() || !(number >= 0.001 && number <= 1e6)) {
      return Error{fmt::format("\"{}\" is not a number from 0.001 to 1000000", given)};
    }
    value = number;
    return {};
  };
  return scalar(read, [&value] { return value == 0 ? "" : fmt::format("{}", value); });
}

Field duration(Duration& value, Duration least) { return time_span(value, least, parse_duration); }

Field timer(Duration& value, Duration least) { return time_span(value, least, parse_timer); }

Field size(std::uint64_t& value, std::uint64_t least) {
  const auto read = [&value, least](const std::string& given) -> Result<> {
    const Result<std::uint64_t> parsed = parse_size(given);
    if (!parsed) return parsed.error();
    if (*parsed < least) return Error{"must be at least " + format_size(least)};
    value = *parsed;
    return {};
  };
  return scalar(read, [&value] { return format_size(value); });
}

Field url(std::shared_ptr<const Url>& value) {
  const auto read = [&value](const std::string& given) -> Result<> {
    Result<Url> parsed = Url::parse(encode_path(given));
    if (!parsed) return parsed.error();
    value = std::make_shared<const Url>(std::move(*parsed));
    return {};
  };
  return scalar(read, [&value] { return value ? value->text : ""; });
}

Field urls(std::vector<Url>& values) {
  const auto read = [&values](const std::string& given) -> Result<> {
    Result<Url> parsed = Url::parse(encode_path(given));
    if (!parsed) return parsed.error();
    values.push_back(std::move(*parsed));
    return {};
  };
  const auto show = [&values] {
    std::string all;
    for (const Url& each : values) all += (all.empty() ? "" : ", ") + each.text;
    return all;
  };
  return list_of(scalar(read, show));
}

Field base_url(std::string& value) {
  return parsed_text(value, [](const std::string& given) -> Result<std::string> {
    const Result<Url> parsed = Url::parse(encode_path(given));
    if (!parsed) return parsed.error();
    if (given.find_first_of("?#") != std::string::npos) return Error{"cannot have a query"};
    return parsed->text.substr(0, parsed->text.find_last_not_of('/') + 1);
  });
}

Field url_path(std::string& value) {
  return parsed_text(value, [](const std::string& given) -> Result<std::string> {
    const Result<Url> parsed = Url::parse("http://localhost" + encode_path(given));
    if (!given.starts_with('/') || given.find_first_of("?#") != std::string::npos || !parsed) {
      return Error{fmt::format(R"("{}" is not a URL's path, such as "/orders")", given)};
    }
    return parsed->target;
  });
}

Field listen_address(std::string& value) {
  return parsed_text(value, [](const std::string& given) -> Result<std::string> {
    if (parse_integer<std::uint16_t>(given)) return "127.0.0.1:" + given;
    const std::size_t colon = given.rfind(':');
    if (colon == std::string::npos || given.find_first_of("/?#") != std::string::npos ||
        !parse_integer<std::uint16_t>(given.substr(colon + 1)) ||
        !Url::parse("http://" + given.substr(0, colon) + ":80")) {
      return Error{fmt::format(
          R"("{}" is not a host and port, such as "127.0.0.1:8080" or "[::]:8080")", given)};
    }
    return given;
  });
}

Field path(std::filesystem::path& value, const std::filesystem::path& folder) {
  const auto read = [&value, folder](const std::string& given) -> Result<> {
    value = folder / given;
    return {};
  };
  return scalar(read, [&value] { return value.string(); });
}

Field existing_file(std::string& value, const std::filesystem::path& folder) {
  return parsed_text(value,
                     [folder](const std::string& given) { return readable_file(folder / given); });
}

Field file_or_url(std::string& value, const std::filesystem::path& folder) {
  return parsed_text(value, [folder](const std::string& given) -> Result<std::string> {
    if (given.find("://") == std::string::npos) return readable_file(folder / given);
    const Result<Url> parsed = Url::parse(encode_path(given));
    if (!parsed) return parsed.error();
    return parsed->text;
  });
}

}  // namespace field
}  // namespace rmproxy::config
