// What the stages that speak WS-Trust share.
#pragma once

#include "proxy/core/runtime/outgoing.h"
#include "proxy/security/login.h"
#include "proxy/wss/names.h"
#include "proxy/wss/trust.h"

namespace rmproxy::channel {

// Without `reply_to`, it is answered on the HTTP response.
inline core::Outgoing trust_request(const rm::Dialect& dialect, std::string action,
                                    std::string_view body, std::string_view reply_to) {
  core::Outgoing request = core::stored_message(
      dialect, std::make_shared<const store::Message>(
                   core::message_of(soap::make_payload(dialect.soap, body), std::move(action))));
  request.message_id = wss::random_urn();
  request.reply_to = reply_to.empty() ? soap::anonymous_address(dialect.addressing) : reply_to;
  return request;
}

inline bool is_security_refusal(const soap::Fault& fault, policy::Generation generation) {
  return security::is_about_security(fault) ||
         std::ranges::any_of(fault.subcodes, [&](const QName& code) {
           return code.ns == wss::uri::conversation(generation) ||
                  code.ns == wss::uri::trust(generation);
         });
}

}  // namespace rmproxy::channel
