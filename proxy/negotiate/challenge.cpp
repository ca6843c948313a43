#include "proxy/negotiate/challenge.h"

#include "base/base64.h"

namespace rmproxy::negotiate {
namespace {

// Up to the first comma outside quotes.
std::string_view take_item(std::string_view& list) {
  std::size_t end = 0;
  for (bool is_quoted = false; end < list.size() && (is_quoted || list[end] != ','); ++end) {
    if (list[end] == '"') is_quoted = !is_quoted;
  }
  const std::string_view item = list.substr(0, end);
  list.remove_prefix(std::min(end + 1, list.size()));
  return trim(item);
}

}  // namespace

std::string_view name_of(security::Scheme scheme) {
  return scheme == security::Scheme::ntlm ? "NTLM" : "Negotiate";
}

std::optional<std::string> token_in(const http::Headers& headers, std::string_view name,
                                    std::string_view scheme) {
  for (const http::Header& header : headers) {
    if (!equal_ignoring_case(header.name, name)) continue;
    for (std::string_view list = header.value; !list.empty();) {
      const std::string_view item = take_item(list);
      if (equal_ignoring_case(item.substr(0, item.find(' ')), scheme))
        return from_base64(trim(item.substr(scheme.size()))).value_or("");
    }
  }
  return std::nullopt;
}

std::optional<security::Scheme> scheme_asked_by(const http::Exchanged& exchanged) {
  if (!exchanged || exchanged->status != 401) return std::nullopt;
  const auto offers = [&](std::string_view scheme) {
    return token_in(exchanged->headers, "WWW-Authenticate", scheme).has_value();
  };
  if (offers("Basic")) return std::nullopt;
  if (offers("Negotiate")) return security::Scheme::negotiate;
  if (offers("NTLM")) return security::Scheme::ntlm;
  return std::nullopt;
}

}  // namespace rmproxy::negotiate
