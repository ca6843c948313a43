#include "proxy/soap/media_type.h"

#include <Poco/Net/MessageHeader.h>
#include <fmt/core.h>

#include <map>

#include "base/text.h"

namespace rmproxy::soap {
namespace {

constexpr std::size_t max_known_types = 64;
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
  // Partners use the same few types again and again, so each is read once.
  thread_local std::map<std::string, Poco::Net::NameValueCollection, std::less<>> known;
  auto entry = known.find(content_type);
  if (entry == known.end()) {
    if (known.size() == max_known_types) known.clear();
    if (std::ranges::count(content_type, ';') > max_parameters) return {};
    entry = known.try_emplace(std::string(content_type)).first;
    std::string type;
    Poco::Net::MessageHeader::splitParameters(entry->first, type, entry->second);
  }
  return entry->second.get(std::string(name), {});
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
