#include "proxy/soap/media_type.h"

#include <fmt/core.h>

#include "base/text.h"

namespace rmproxy::soap {
namespace {

constexpr ByteSet needing_backslash([](char c) { return c == '"' || c == '\\'; });
constexpr ByteSet unsafe_in_action([](unsigned char c) {
  return c < ' ' || c > '~' || needing_backslash.has(static_cast<char>(c));
});

// Takes a parameter's value off the front of `text`. Senders leave URIs and media types unquoted,
// at which a strict reader, such as Beast's param_list, stops.
std::string take_value(std::string_view& text) {
  const auto take = [&](std::size_t length) {
    const std::string_view taken = text.substr(0, length);
    text.remove_prefix(taken.size());
    return taken;
  };
  if (!text.starts_with('"')) return std::string(trim(take(text.find(';'))));
  take(1);
  std::string value(take(needing_backslash.first_in(text)));
  while (take(1) == "\\") {
    value += take(1);
    value += take(needing_backslash.first_in(text));
  }
  return value;
}

}  // namespace

std::string_view media_type_in(std::string_view content_type) {
  return trim(content_type.substr(0, content_type.find(';')));
}

std::string parameter_in(std::string_view content_type, std::string_view name) {
  std::string_view rest = content_type;
  for (std::size_t equals = 0; (equals = rest.find('=')) != std::string_view::npos;) {
    const std::string_view before = rest.substr(0, equals);
    const std::string_view key = trim(before.substr(before.rfind(';') + 1));
    rest = trim(rest.substr(equals + 1));
    if (std::string value = take_value(rest); equal_ignoring_case(key, name)) return value;
  }
  return {};
}

void append_parameter(std::string& content_type, std::string_view name, std::string_view value) {
  if (value.empty()) return;
  if (!needing_backslash.any_in(value)) return append(content_type, "; ", name, "=\"", value, "\"");
  append(content_type, "; ", name, "=\"");
  for (const char c : value) {
    if (needing_backslash.has(c)) content_type += '\\';
    content_type += c;
  }
  content_type += '"';
}

std::string_view media_type_of(Version version) {
  return version == Version::v1_1 ? "text/xml" : "application/soap+xml";
}

std::string action_for_http(std::string_view action) {
  if (!unsafe_in_action.any_in(action)) return std::string(action);
  std::string safe;
  for (const char c : action) {
    safe += unsafe_in_action.has(c) ? fmt::format("%{:02X}", static_cast<unsigned char>(c))
                                    : std::string(1, c);
  }
  return safe;
}

}  // namespace rmproxy::soap
