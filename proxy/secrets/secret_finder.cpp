#include "proxy/secrets/secret_finder.h"

#include <algorithm>
#include <array>
#include <span>

#include "base/text.h"

namespace rmproxy::secrets {
namespace {

using Spellings = std::span<const std::string_view>;

constexpr auto tag_openers = std::to_array<std::string_view>(
    {"<", "&lt;", "&amp;lt;", "&amp;amp;lt;", "&#60;", "&#x3c;", "\\u003c"});
constexpr auto tag_closers = std::to_array<std::string_view>(
    {">", "&gt;", "&amp;gt;", "&amp;amp;gt;", "&#62;", "&#x3e;", "\\u003e"});
constexpr auto quotation_marks =
    std::to_array<std::string_view>({"\"", "'", "\\\"", "&quot;", "&apos;", "&amp;quot;",
                                     "&amp;apos;", "&#34;", "&#39;", "&#x22;", "&#x27;"});
constexpr auto http_schemes =
    std::to_array<std::string_view>({"basic ", "bearer ", "negotiate ", "ntlm "});
// In a query these open doors, though elsewhere they are ordinary.
constexpr auto secret_parameters =
    std::to_array<std::string_view>({"code", "key", "sig", "signature", "x-amz-signature"});

constexpr ByteSet label_bytes([](unsigned char c) {
  const char letter = to_lower(static_cast<char>(c));
  return c >= 0x80 || (letter >= 'a' && letter <= 'z') || (c >= '0' && c <= '9') || c == '_' ||
         c == '-' || c == '.';
});

class SecretFinder {
 public:
  SecretFinder(std::string_view text, const Secrecy& secrecy, Labels labels)
      : text_(text), secrecy_(secrecy), only_queries_(labels == Labels::in_queries) {}

  std::vector<std::string_view> run() {
    while (at_ < text_.size()) {
      if (!only_queries_ && !ahead(tag_openers).empty()) {
        read_element();
      } else if (const std::string_view mark = ahead(quotation_marks); !mark.empty()) {
        at_ += mark.size();
      } else if (label_bytes.has(text_[at_])) {
        read_pair();
      } else {
        ++at_;
      }
    }
    return std::move(found_);
  }

 private:
  bool is_at(std::string_view word) const { return text_.substr(at_).starts_with(word); }

  // The one that comes next; empty if none does.
  std::string_view ahead(Spellings spellings) const {
    for (const std::string_view each : spellings) {
      if (equal_ignoring_case(text_.substr(at_, each.size()), each)) return each;
    }
    return {};
  }

  std::string_view take(Spellings spellings) {
    const std::string_view taken = ahead(spellings);
    at_ += taken.size();
    return taken;
  }

  template <typename Test>
  std::string_view take_until(const Test& is_end) {
    const std::size_t start = at_;
    while (at_ < text_.size() && !is_end()) ++at_;
    return text_.substr(start, at_ - start);
  }

  std::string_view take_label(bool with_prefix) {
    return take_until([&] { return !label_bytes.has(text_[at_]) && !(with_prefix && is_at(":")); });
  }

  bool skip_spaces() {
    return !take_until([&] { return !trim(text_.substr(at_, 1)).empty(); }).empty();
  }

  void note(std::string_view secret) {
    if (!secret.empty()) found_.push_back(secret);
  }

  void read_element() {
    const std::string_view opener = take(tag_openers);
    const std::string_view name = take_label(true);
    if (name.empty() || !secrecy_.covers(name.substr(name.rfind(':') + 1))) return;
    const std::string_view attributes = take_until([&] { return !ahead(tag_closers).empty(); });
    take(tag_closers);
    if (attributes.find('=') != std::string_view::npos) note(trim(attributes));
    if (!attributes.ends_with('/')) note(take_content(opener, name));
  }

  std::string_view take_content(std::string_view opener, std::string_view name) {
    const std::size_t start = at_;
    for (int depth = 1; at_ < text_.size();) {
      const std::size_t tag = at_;
      const std::string_view met = take(tag_openers);
      if (met == opener) {
        const bool is_end_tag = is_at("/");
        at_ += is_end_tag ? 1 : 0;
        if (take_label(true) == name) depth += is_end_tag ? -1 : 1;
      }
      // Escaped XML cannot outlast the text that holds it.
      if (depth == 0 || (met == "<" && opener != "<")) return text_.substr(start, tag - start);
      if (met.empty()) ++at_;
    }
    return text_.substr(start);
  }

  // NAME=VALUE or NAME: VALUE, with or without quotation marks.
  void read_pair() {
    const std::string_view before = text_.substr(0, at_);
    const std::string_view name = take_label(false);
    if (is_at("=") &&
        (before.ends_with('?') || before.ends_with('&') || before.ends_with("&amp;"))) {
      return read_parameter(name);
    }
    if (only_queries_ || before.ends_with("xmlns:") || !take_assignment()) return;
    if (secrecy_.covers(name)) {
      note(take_value());
    } else if (equal_ignoring_case(name, "name") || equal_ignoring_case(name, "key")) {
      read_named_value();
    }
  }

  void read_parameter(std::string_view name) {
    const auto is_name = [&](std::string_view known) { return equal_ignoring_case(known, name); };
    if (!secrecy_.covers(name) && std::ranges::none_of(secret_parameters, is_name)) return;
    ++at_;
    note(take_until([&] { return is_at_one_of("&#\"< \t\r\n"); }));
  }

  // As in <Property name="password" value="..."/>.
  void read_named_value() {
    const std::size_t start = at_;
    const bool is_secret = !take(quotation_marks).empty() && secrecy_.covers(take_label(false)) &&
                           !take(quotation_marks).empty();
    if (!is_secret) {
      at_ = start;
      return;
    }
    skip_spaces();
    if (!take(tag_closers).empty()) {
      note(take_until([&] { return !ahead(tag_openers).empty(); }));
    } else if (const std::size_t next = at_;
               equal_ignoring_case(take_label(false), "value") && take_assignment()) {
      note(take_value());
    } else {
      at_ = next;
    }
  }

  bool take_assignment() {
    const bool is_quoted = !take(quotation_marks).empty();
    skip_spaces();
    if (!is_at_one_of("=:")) return false;
    const bool is_colon = text_[at_++] == ':';
    // Else the colon is that of a prefix, a URN or a port.
    return skip_spaces() || !is_colon || is_quoted;
  }

  std::string_view take_value() {
    const std::string_view mark = take(quotation_marks);
    if (mark.empty()) {
      take(http_schemes);
      return take_until([&] { return is_at_one_of("\"<; \t\r\n") || !ahead(tag_openers).empty(); });
    }
    // JSON escapes a quotation mark with a backslash, but in XML a value may end in one.
    return take_until([&] {
      const std::string_view next = text_.substr(std::min(at_ + mark.size(), text_.size()), 1);
      const bool may_end =
          text_[at_ - 1] != '\\' || next.find_first_of(" />,}") != std::string_view::npos;
      return ahead(quotation_marks) == mark && may_end;
    });
  }

  bool is_at_one_of(std::string_view bytes) const {
    return at_ < text_.size() && bytes.find(text_[at_]) != std::string_view::npos;
  }

  std::string_view text_;
  const Secrecy& secrecy_;
  bool only_queries_;
  std::size_t at_ = 0;
  std::vector<std::string_view> found_;
};

}  // namespace

std::vector<std::string_view> find_secrets(std::string_view text, const Secrecy& secrecy,
                                           Labels labels) {
  return SecretFinder(text, secrecy, labels).run();
}

}  // namespace rmproxy::secrets
