#include "proxy/secrets/redaction.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>

#include "base/blackout.h"
#include "base/text.h"
#include "proxy/secrets/secret_finder.h"
#include "proxy/soap/escape.h"
#include "proxy/soap/xml_scanner.h"

namespace rmproxy::secrets {
namespace {

constexpr std::string_view hidden_element_mark = " is hidden -->";
constexpr std::string_view cut_mark = " more bytes are not shown -->";
constexpr std::size_t shortest_echo = 4;  // A shorter value turns up by chance.

// Copies the document up to the last tag that was read, less the secret elements.
class Censor final : public soap::ScanGuide {
 public:
  Censor(std::string_view source, const Secrecy& secrecy) : source_(source), secrecy_(secrecy) {}

  Keep on_start(const soap::Name& name, std::size_t /*depth*/, std::size_t offset) override {
    copy_up_to(offset);
    hiding_ = secrecy_.covers(name.local);
    if (hiding_) shown += fmt::format("<!-- {}{}", name.local, hidden_element_mark);
    return hiding_ ? Keep::element : Keep::element_and_content;
  }

  void on_end(std::size_t depth, std::size_t offset) override {
    if (std::exchange(hiding_, false)) read = offset;
    copy_up_to(offset);
    is_whole = depth == 1;
  }

  std::string shown;
  std::size_t read = 0;
  bool is_whole = false;

 private:
  void copy_up_to(std::size_t offset) {
    shown += source_.substr(read, offset - read);
    read = offset;
  }

  std::string_view source_;
  const Secrecy& secrecy_;
  bool hiding_ = false;
};

}  // namespace

bool is_named_like_a_secret(std::string_view name) {
  constexpr std::array words = {"authoriz",  "authentic", "assertion",       "apikey",
                                "accesskey", "cookie",    "credential",      "passw",
                                "secret",    "session",   "subscriptionkey", "token"};
  std::string letters;
  for (const char c : name) {
    if (c != '-' && c != '_') letters += to_lower(c);
  }
  return letters == "security" || letters.ends_with("auth") ||
         std::ranges::any_of(
             words, [&](const char* word) { return letters.find(word) != std::string::npos; });
}

http::Headers redacted(http::Headers headers, const Secrecy& secrecy) {
  for (http::Header& header : headers) {
    header.value = secrecy.covers(header.name) ? std::string(hidden_mark)
                                               : redacted_text(header.value, secrecy);
  }
  return headers;
}

std::string redacted(const Bytes& document, std::size_t limit, const Secrecy& secrecy) {
  const Bytes part = document.slice(0, limit);
  Censor censor(part.view(), secrecy);
  if (part.view().find('<') == std::string_view::npos) {
    censor.shown = part.view();
    censor.read = part.size();
  } else {
    soap::scan_xml(part, std::numeric_limits<int>::max(), censor);
  }
  std::string shown = redacted_text(censor.shown, secrecy);
  if (!censor.is_whole && censor.read < document.size()) {
    shown += fmt::format("<!-- {}{}", document.size() - censor.read, cut_mark);
  }
  return shown;
}

bool looks_redacted(std::string_view document) {
  return std::ranges::any_of(
      std::array{hidden_mark, hidden_element_mark, cut_mark},
      [&](auto mark) { return document.find(mark) != std::string_view::npos; });
}

std::string redacted_text(std::string_view text, const Secrecy& secrecy) {
  Blackout blackout(text);
  for (const std::string_view secret : find_secrets(text, secrecy)) blackout.strike(secret);
  for (const std::string& value : secrecy.values) {
    if (value.size() < shortest_echo) continue;
    blackout.strike_each(value);
    const std::string escaped = soap::escaped(value);
    if (escaped != value) blackout.strike_each(escaped);
  }
  return blackout.shown();
}

std::string redacted_urls(std::string_view text, const Secrecy& secrecy) {
  Blackout blackout(text);
  for (const std::string_view secret : find_secrets(text, secrecy, Labels::in_queries)) {
    blackout.strike(secret);
  }
  return blackout.shown();
}

}  // namespace rmproxy::secrets
