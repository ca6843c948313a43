#include "proxy/soap/media_type.h"

#include <Poco/Net/MessageHeader.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace rmproxy::soap {
namespace {

constexpr int max_parameters = 256;  // Poco takes their number squared.
constexpr ByteSet needing_backslash([](char c) { return c == '"' || c == '\\'; });
constexpr ByteSet unsafe_in_action([](unsigned char c) {
  return c < ' ' || c > '~' || needing_backslash.has(static_cast<char>(c));
});

}  // namespace

std::string_view media_type_in(std::string_view content_type) {
  return trim(content_type.substr(0, content_type.find(';')));
}

std::string parameter_in(std::string_view content_type, std::string_view name) {
  // A sender's messages mostly have the same type, so it is read once.
  thread_local std::string last;
  thread_local Poco::Net::NameValueCollection parameters;
  if (content_type != last) {
    last = content_type;
    parameters.clear();
    std::string type;
    if (std::ranges::count(last, ';') > max_parameters) return {};
    Poco::Net::MessageHeader::splitParameters(last, type, parameters);
  }
  const auto found = parameters.find(std::string(name));
  return found == parameters.end() ? std::string() : found->second;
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
