#include "proxy/channel/sts_client.h"

#include <fmt/core.h>

#include "proxy/channel/rendering.h"
#include "proxy/channel/secured_body.h"
#include "proxy/channel/trust_request.h"
#include "proxy/channel/unpacking.h"
#include "proxy/secrets/redaction.h"
#include "proxy/security/dates.h"

namespace rmproxy::channel {

Result<http::Request> StsClient::request(Instant now) {
  issuance_.emplace(sts_.order);
  http::Request request =
      to_request(trust_request({.soap = sts_.soap, .addressing = AddressingVersion::v2005_08},
                               issuance_->action(), issuance_->body(), {}),
                 sts_.url->text);
  request.url = sts_.url;
  request.transport = sts_.transport;
  request.timeout = timeout;
  exchange_ = {.party = sts_.party, .partner = sts_.party->partner};
  const auto done = protect_body(exchange_, request.headers, request.body,
                                 sts_.party->protection.coverage, false, now);
  if (!done) return Error{done.error().cause};
  return request;
}

bool StsClient::read(const http::Exchanged& exchanged, Instant now) {
  Result<wss::Token> token = exchanged ? token_in(*exchanged, now) : Error{exchanged.error().cause};
  if (token) {
    const Duration lifetime = token->expires_at - now;
    keeper_->keep(std::make_shared<const wss::Token>(std::move(*token)), lifetime, now);
  } else {
    keeper_->on_failure({fmt::format("cannot get a token from the STS at {}{}: {}",
                                     sts_.url->authority, sts_.url->path(), token.error().message)},
                        exchanged, now);
  }
  return true;
}

Result<wss::Token> StsClient::token_in(http::ReceivedResponse response, Instant now) {
  std::string doubt;
  try {
    const SecuredBody body(*sts_.party, response.headers, response.body, {});
    const auto verified = body.verify(
        exchange_, sts_.party->protection.coverage, [](const std::string&) { return nullptr; }, now,
        response.headers, response.body);
    if (!verified) throw wss::Refusal(verified.error());
    if (response.status == 200) return issuance_->token_in(verified->envelope, now);
  } catch (const wss::Refusal& refusal) {
    doubt = refusal.what();
  }
  return Error{response.status == 200 ? "its answer is not believed, as " + doubt
                                      : refusal_in(response, now)};
}

std::string StsClient::refusal_in(const http::ReceivedResponse& response, Instant now) const {
  constexpr std::size_t longest_reason = 500;
  std::string words = fmt::format("it answered HTTP {}", response.status);
  const Unpacked answer = unpack(response, {});
  if (!answer.decoded || !answer.decoded->message.fault) return words;
  const soap::Fault& fault = *answer.decoded->message.fault;
  words += " with a fault: " +
           secrets::redacted_text(fault.reason, {.values = {sts_.party->login.password}})
               .substr(0, longest_reason);
  if (!is_security_refusal(fault, sts_.order.generation)) return words;
  if (!security::clock_complaint(response.headers, now).empty())
    return "our clock or the STS's is off; set them right (" + words + ")";
  return fmt::format("{} ({})",
                     sts_.party->login.user.empty()
                         ? "it refuses our certificate or our request; check the table sts"
                         : "the password is wrong, or the user unknown or not let in; check the "
                           "table sts",
                     words);
}

}  // namespace rmproxy::channel
