// Reads and shows each kind of value.
#include "proxy/config/fields.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <system_error>

#include "base/text.h"
#include "proxy/config/units.h"

namespace rmproxy::config::field {
namespace {

// "ExactlyOnce", "exactly-once" and "exactly_once" are one word.
std::string bare_word(std::string_view word) {
  std::string bare;
  for (const char c : word) {
    if (c != '-' && c != '_') bare += to_lower(c);
  }
  return bare;
}

Result<std::string> as_given(const std::string& text) { return text; }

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

template <typename Amount>
Field quantity(Amount& value, Amount least, Result<Amount> (*parse)(std::string_view),
               std::string (*format)(Amount)) {
  const auto parse_enough = [=](const std::string& given) -> Result<Amount> {
    Result<Amount> amount = parse(given);
    if (amount && *amount < least) return Error{"must be at least " + format(least)};
    return amount;
  };
  return parsed(value, parse_enough, format);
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

Result<Url> parse_url(const std::string& text) { return Url::parse(encode_path(text)); }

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

Field text(std::string& value) { return parsed(value, as_given); }

Field texts(std::vector<std::string>& values) { return parsed_list(values, as_given); }

Field flag(bool& value) { return one_of(value, {{"true", true}, {"false", false}}); }

Field rate(double& value) {
  const auto parse = [](std::string_view given) -> Result<double> {
    double number = 0;
    const auto [end, error] = std::from_chars(given.begin(), given.end(), number);
    if (error != std::errc{} || end != given.end() || !(number >= 0.001 && number <= 1e6)) {
      return Error{fmt::format("\"{}\" is not a number from 0.001 to 1000000", given)};
    }
    return number;
  };
  return parsed(value, parse, [](double rate) { return rate == 0 ? "" : fmt::format("{}", rate); });
}

Field duration(Duration& value, Duration least) {
  return quantity(value, least, parse_duration, format_duration);
}

Field timer(Duration& value, Duration least) {
  return quantity(value, least, parse_timer, format_duration);
}

Field size(std::uint64_t& value, std::uint64_t least) {
  return quantity(value, least, parse_size, format_size);
}

Field url(std::shared_ptr<const Url>& value) {
  const auto parse = [](const std::string& given) -> Result<std::shared_ptr<const Url>> {
    Result<Url> url = parse_url(given);
    if (!url) return url.error();
    return std::make_shared<const Url>(std::move(*url));
  };
  return parsed(value, parse, [](const auto& url) { return url ? url->text : ""; });
}

Field urls(std::vector<Url>& values) { return parsed_list(values, parse_url, &Url::text); }

Field base_url(std::string& value) {
  return parsed(value, [](const std::string& given) -> Result<std::string> {
    const Result<Url> url = parse_url(given);
    if (!url) return url.error();
    if (given.find_first_of("?#") != std::string::npos) return Error{"cannot have a query"};
    return url->text.substr(0, url->text.find_last_not_of('/') + 1);
  });
}

Field url_path(std::string& value) {
  return parsed(value, [](const std::string& given) -> Result<std::string> {
    const Result<Url> url = parse_url("http://localhost" + given);
    if (!given.starts_with('/') || given.find_first_of("?#") != std::string::npos || !url) {
      return Error{fmt::format(R"("{}" is not a URL's path, such as "/orders")", given)};
    }
    return url->target;
  });
}

Field listen_address(std::string& value) {
  return parsed(value, [](const std::string& given) -> Result<std::string> {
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
  const auto parse = [folder](const std::string& given) { return as_given(folder / given); };
  return parsed(value, parse, [](const std::filesystem::path& path) { return path.string(); });
}

Field existing_file(std::string& value, const std::filesystem::path& folder) {
  return parsed(value,
                [folder](const std::string& given) { return readable_file(folder / given); });
}

Field file_or_url(std::string& value, const std::filesystem::path& folder) {
  return parsed(value, [folder](const std::string& given) -> Result<std::string> {
    if (given.find("://") == std::string::npos) return readable_file(folder / given);
    const Result<Url> url = parse_url(given);
    if (!url) return url.error();
    return url->text;
  });
}

}  // namespace rmproxy::config::field
