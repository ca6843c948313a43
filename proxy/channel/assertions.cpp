#include "proxy/channel/assertions.h"

#include "proxy/wss/layout.h"
#include "proxy/wss/token.h"

namespace rmproxy::channel {
namespace {

// Nothing if it has none.
std::optional<Result<wss::Token>> assertion_in(const store::Message& message) {
  const auto read =
      soap::read_again(core::payload_of(message), {soap::no_limit, soap::no_limit, soap::no_limit});
  if (!read) return std::nullopt;
  for (const soap::Element block : read->envelope.header().children()) {
    if (!wss::is_our_security_header(block, read->envelope.version)) continue;
    for (const soap::Element element : block.children()) {
      if (wss::is_assertion(element)) return wss::assertion_token(element);
    }
  }
  return std::nullopt;
}

}  // namespace

Result<wss::TokenPtr, wss::Unprotectable> assertion_for(const store::Message* message,
                                                        const wss::TokenSupply& supply,
                                                        Instant now) {
  std::optional<Result<wss::Token>> callers;
  if (message != nullptr && supply.takes_callers_assertions) callers = assertion_in(*message);
  if (callers && !*callers) return wss::Unprotectable{callers->error().message, true};
  wss::TokenPtr token =
      callers ? std::make_shared<const wss::Token>(std::move(**callers)) : supply.assertion;
  if (!token) {
    return wss::Unprotectable{"its Security header has no SAML assertion, which the target demands",
                              message != nullptr};
  }
  if (now < token->expires_at) return token;
  const std::string expiry = security::format_date_time(token->expires_at);
  if (callers) return wss::Unprotectable{"its SAML assertion expired at " + expiry, true};
  return wss::Unprotectable{"our SAML assertion expired at " + expiry +
                            "; replace the file that assertion names, and reload"};
}

}  // namespace rmproxy::channel
