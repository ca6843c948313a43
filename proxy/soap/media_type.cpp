#include "proxy/soap/media_type.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "proxy/soap/escape.h"

namespace rmproxy::soap {
namespace {

constexpr ByteSet needing_backslash([](char c) { return c == '"' || c == '\\'; });
constexpr ByteSet unsafe_in_action([](unsigned char c) {
  return c < ' ' || c > '~' || needing_backslash.has(static_cast<char>(c));
});

// Takes a parameter's value off the front of `text`, with any quotes around it.
std::string_view take_parameter_value(std::string_view& text) {
  std::size_t length = 0;
  if (text.starts_with('"')) {
    for (length = 1; length < text.size() && text[length] != '"'; ++length) {
      if (text[length] == '\\') ++length;
    }
    ++length;
  } else {
    length = text.find(';');
  }
  const std::string_view value = text.substr(0, length);
  text.remove_prefix(value.size());
  return value;
}

std::string unquoted(std::string_view value) {
  if (value.size() < 2 || !value.starts_with('"') || !value.ends_with('"')) {
    return std::string(value);
  }
  value = value.substr(1, value.size() - 2);
  std::string text;
  for (std::size_t slash = value.find('\\'); slash < value.size() && slash + 1 < value.size();
       slash = value.find('\\')) {
    append(text, value.substr(0, slash), value.substr(slash + 1, 1));
    value.remove_prefix(slash + 2);
  }
  text += value;
  return text;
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
    const std::string_view value = take_parameter_value(rest);
    if (equal_ignoring_case(key, name)) return unquoted(trim(value));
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
