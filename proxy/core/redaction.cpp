#include "proxy/core/redaction.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>

#include "base/text.h"
#include "proxy/soap/xml_scanner.h"

namespace rmproxy::core {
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

namespace {

// Copies the document up to the last tag that was read, less the secret elements.
class Censor final : public soap::ScanGuide {
 public:
  explicit Censor(std::string_view source) : source_(source) {}

  Keep on_start(const soap::Name& name, std::size_t /*depth*/, std::size_t offset) override {
    copy_up_to(offset);
    hiding_ = is_named_like_a_secret(name.local);
    if (hiding_) shown += fmt::format("<!-- {} is hidden -->", name.local);
    return hiding_ ? Keep::element : Keep::element_and_content;
  }

  void on_end(std::size_t depth, std::size_t offset) override {
    if (std::exchange(hiding_, false)) read = offset;
    copy_up_to(offset);
    is_whole = depth == 1;
  }

  void on_progress(std::size_t /*offset*/) override {}

  std::string shown;
  std::size_t read = 0;
  bool is_whole = false;

 private:
  void copy_up_to(std::size_t offset) {
    shown += source_.substr(read, offset - read);
    read = offset;
  }

  std::string_view source_;
  bool hiding_ = false;
};

}  // namespace

http::Headers redacted(http::Headers headers) {
  for (http::Header& header : headers) {
    if (is_named_like_a_secret(header.name)) header.value = "(hidden)";
  }
  return headers;
}

std::string redacted(const Bytes& document, std::size_t limit) {
  const Bytes part = document.slice(0, limit);
  Censor censor(part.view());
  if (part.view().find('<') == std::string_view::npos) {
    censor.shown = part.view();
    censor.read = part.size();
  } else {
    soap::scan_xml(part, std::numeric_limits<int>::max(), censor);
  }
  if (!censor.is_whole && censor.read < document.size()) {
    censor.shown +=
        fmt::format("<!-- {} more bytes are not shown -->", document.size() - censor.read);
  }
  return std::move(censor.shown);
}

}  // namespace rmproxy::core
