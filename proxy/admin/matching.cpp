#include "proxy/admin/matching.h"

#include <fmt/core.h>

#include <cstring>

#include "proxy/admin/disclosure.h"
#include "proxy/core/runtime/identifiers.h"
#include "proxy/core/runtime/passed_headers.h"
#include "proxy/secrets/redaction.h"
#include "proxy/soap/escape.h"

namespace rmproxy::admin {
namespace {

constexpr std::size_t shown_around_match = 30;
constexpr std::string_view blanks = " \t\r\n";

// So that indentation and line breaks make no difference.
std::string with_single_spaces(std::string_view text) {
  std::string plain;
  for (const char c : trim(text)) {
    if (blanks.find(c) == std::string_view::npos) {
      plain += c;
    } else if (plain.back() != ' ') {
      plain += ' ';
    }
  }
  return plain;
}

std::string_view local_part(std::string_view name) { return name.substr(name.find(':') + 1); }

// Reads the text and the attributes of the first element in a message's tail, which is its Body.
// An outline would take many times the memory, and could not be made of what has been redacted.
class BodySearch {
 public:
  BodySearch(std::string_view tail, std::string_view value, const secrets::Secrecy& secrecy)
      : rest_(tail), value_(with_single_spaces(value)), secrecy_(secrecy) {}

  // The first value that is the whole of it, else the first that has it as a part.
  std::optional<Match> run() && {
    while (!rest_.empty() && !is_whole_) {
      if (skip("<![CDATA[")) {
        text_ += take_until("]]>");
      } else if (skip("<!--")) {
        take_until("-->");
      } else if (skip("<?")) {
        take_until("?>");
      } else if (skip("</")) {
        take_until(">");
        end_element();
      } else if (skip("<")) {
        start_element();
      } else {
        text_ += soap::unescaped(take_before("<"));
      }
    }
    end_text();
    return std::move(found_);
  }

 private:
  bool skip(std::string_view mark) {
    const bool is_next = rest_.starts_with(mark);
    if (is_next) rest_.remove_prefix(mark.size());
    return is_next;
  }

  std::string_view take(std::size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view take_before(std::string_view any_of) {
    return take(rest_.find_first_of(any_of));
  }

  std::string_view take_until(std::string_view mark) {
    const std::string_view taken = take(rest_.find(mark));
    skip(mark);
    return taken;
  }

  void start_element() {
    end_text();
    open_.push_back(local_part(take_before(" \t\r\n/>")));
    if (secret_depth_ == 0 && secrecy_.covers(open_.back())) secret_depth_ = open_.size();
    std::string_view before = take_before("\"'>");
    for (; !rest_.empty() && !skip(">"); before = take_before("\"'>")) {
      const std::string_view name = trim(before.substr(0, before.find('=')));
      const std::string_view value = take_until(take(1));
      if (name.starts_with("xmlns") || secrecy_.covers(local_part(name))) continue;
      consider(soap::unescaped(value), local_part(name));
    }
    if (before.ends_with('/')) end_element();
  }

  void end_element() {
    end_text();
    if (open_.empty()) return;  // It is the Header.
    if (secret_depth_ == open_.size()) secret_depth_ = 0;
    open_.pop_back();
    if (open_.empty()) rest_ = {};  // Attachments may follow.
  }

  void end_text() { consider(std::exchange(text_, {}), {}); }

  void consider(std::string_view raw, std::string_view attribute) {
    if (secret_depth_ != 0 || is_whole_ || raw.size() < value_.size()) return;
    const std::string text = with_single_spaces(raw);
    // memmem, unlike find, is linear whatever the two hold.
    const void* hit = ::memmem(text.data(), text.size(), value_.data(), value_.size());
    is_whole_ = text == value_;
    if (hit == nullptr || (found_ && !is_whole_)) return;

    const auto at = static_cast<std::size_t>(static_cast<const char*>(hit) - text.data());
    const std::size_t begin = at - std::min(at, shown_around_match);
    const std::size_t end = at + value_.size() + shown_around_match;
    found_ = {"body", fmt::format("{}{}<{}> in its Body: {}{}{}", is_whole_ ? "" : "part of ",
                                  attribute.empty() ? "" : fmt::format("{} of ", attribute),
                                  open_.empty() ? "text" : open_.back(), begin > 0 ? "..." : "",
                                  text.substr(begin, end - begin), end < text.size() ? "..." : "")};
  }

  std::string_view rest_;
  const std::string value_;
  const secrets::Secrecy& secrecy_;
  std::vector<std::string_view> open_;
  std::size_t secret_depth_ = 0;  // Of the outermost open element that is named like a secret.
  std::string text_;
  std::optional<Match> found_;
  bool is_whole_ = false;
};

std::optional<Match> match_in_body(const store::Loaded& loaded, const std::string& value,
                                   const secrets::Secrecy& secrecy) {
  const Disclosure shown =
      disclosure_for(loaded, {.body_limit = std::string::npos, .secrecy = secrecy});
  const std::string_view tail = loaded.message->tail.view().substr(0, shown.body_limit);
  // Hiding takes longer than searching, so it is done only where there is something to find.
  if (!BodySearch(tail, value, shown.secrecy).run()) return std::nullopt;
  return BodySearch(secrets::redacted_text(tail, shown.secrecy), value, shown.secrecy).run();
}

}  // namespace

std::optional<Match> match_in(const store::Loaded& loaded, const std::string& value,
                              const secrets::Secrecy& secrecy) {
  const auto& [delivery, message] = loaded;
  if (value == core::message_id_of(delivery)) return Match{"message_id", "its MessageID as sent"};
  if (is_same_secret(value, core::ticket_of(delivery))) return Match{"ticket", "its ticket"};
  if (value == delivery.origin.caller_message_id) {
    return Match{"caller_message_id", "its caller's MessageID"};
  }
  if (message) {
    if (value == message->relates_to) return Match{"relates_to", "its RelatesTo"};
    if (equal_ignoring_case(value,
                            core::find_header(message->http_headers, core::idempotency_header))) {
      return Match{"key", "its Idempotency-Key"};
    }
    if (auto found = match_in_body(loaded, value, secrecy)) return found;
  }
  if (delivery.origin.correlation.find('"' + value + '"') != std::string::npos) {
    return Match{"correlation", "one of its correlation values"};
  }
  if (value != core::to_string(delivery.progress.id)) return std::nullopt;
  return Match{"id", "only the proxy's own id for it, and nothing that it holds"};
}

}  // namespace rmproxy::admin
