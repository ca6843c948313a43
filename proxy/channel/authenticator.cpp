#include "proxy/channel/authenticator.h"

#include <limits>

#include "base/base64.h"
#include "base/digests.h"
#include "base/log.h"
#include "proxy/channel/rendering.h"
#include "proxy/channel/unpacking.h"
#include "proxy/core/runtime/passed_headers.h"
#include "proxy/security/gate.h"
#include "proxy/security/jwt.h"

namespace rmproxy::channel {
namespace {

constexpr std::uint32_t any = std::numeric_limits<std::uint32_t>::max();

// How often the same message may come again with the same token, as it does from a sender that
// resends what it has kept.
std::uint32_t harmless_repeats(const http::Headers& headers, const core::Decoded& decoded) {
  constexpr std::uint32_t a_few = 16;
  const rm::Body& body = decoded.content.body;
  if (std::holds_alternative<rm::MakeConnection>(body)) return 0;  // Each fetches a message.
  if (std::holds_alternative<rm::CreateSequence>(body)) return a_few;
  if (!std::holds_alternative<rm::Application>(body) || decoded.content.sequence) return any;
  const bool has_key = !decoded.message.addressing.message_id.empty() ||
                       !http::find(headers, core::idempotency_header).empty();
  return has_key ? any : 0;
}

// Acknowledgements and requests for them are left out: they may differ in a resend.
std::string fingerprint_of(const std::string& endpoint, const http::Headers& headers,
                           const core::Decoded& decoded) {
  const soap::Message& message = decoded.message;
  const std::optional<rm::SequenceHeader>& sequence = decoded.content.sequence;
  const std::optional<soap::EndpointReference>& reply_to = message.addressing.reply_to;
  return fingerprint(
      {endpoint, message.action, message.addressing.message_id,
       reply_to ? reply_to->address : std::string(), http::find(headers, core::idempotency_header),
       sequence ? fmt::format("{} {}", sequence->identifier, sequence->number) : std::string(),
       message.payload.tail.view()});
}

const soap::UsernameToken* token_with_nonce(const soap::Message& message,
                                            const security::Account& account) {
  if (!message.security || !message.security->token || account.password.empty()) return nullptr;
  const soap::UsernameToken& token = *message.security->token;
  return token.user == account.name && !token.nonce.empty() ? &token : nullptr;
}

Result<core::Peer, soap::Fault> admit_by_jwt(const security::Gate& gate,
                                             http::ReceivedRequest& request, soap::Message* message,
                                             Instant now) {
  Result<std::string, soap::Fault> name = gate.check_jwt(request, message, now);
  if (!name) return name.error();
  http::erase(request.headers, "Authorization");
  const auto account = gate.accounts.find(*name);
  if (message != nullptr) {
    security::remove_own_credentials(
        account == gate.accounts.end() ? security::Account() : account->second, request.headers,
        *message);
  }
  return core::Peer{.address = request.peer_address, .name = std::move(*name), .tls = request.tls};
}

void add_challenges(const security::Gate* gate, const http::ReceivedRequest& request,
                    http::Response& response) {
  const bool takes_negotiate = gate != nullptr && gate->takes_negotiate();
  const bool takes_jwt = gate != nullptr && gate->jwt;
  if (takes_negotiate) response.headers.push_back({"WWW-Authenticate", "Negotiate"});
  if (!(takes_negotiate || takes_jwt) || !gate->schemes.empty()) add_challenge(response);
  if (!takes_jwt) return;
  response.headers.push_back(
      {"WWW-Authenticate", gate->jwt_in(request).empty()
                               ? R"(Bearer realm="rmproxy")"
                               : R"(Bearer realm="rmproxy", error="invalid_token")"});
}

}  // namespace

Result<core::Peer, soap::Fault> Authenticator::admit(const core::EndpointSettings& endpoint,
                                                     http::ReceivedRequest& request,
                                                     core::Decoded* decoded, Instant now) {
  if (!endpoint.gate) return unchecked_peer(request);
  soap::Message* message = decoded == nullptr ? nullptr : &decoded->message;
  if (!endpoint.gate->jwt_in(request).empty())
    return admit_by_jwt(*endpoint.gate, request, message, now);
  const security::Verdict verdict = endpoint.gate->check(request, message, now);
  if (!verdict) return verdict.error();
  if (*verdict == nullptr) return unchecked_peer(request);

  const security::Account& account = **verdict;
  if (message != nullptr) {
    if (const soap::UsernameToken* token = token_with_nonce(*message, account)) {
      const Instant created = security::parse_date_time(token->created).value_or(now);
      const security::NonceUse use{
          .user = account.name,
          .nonce = from_base64(token->nonce).value_or(token->nonce),
          .message = fingerprint_of(endpoint.name, request.headers, *decoded),
          .repeats = harmless_repeats(request.headers, *decoded),
          .good_until = created + endpoint.gate->clock_tolerance};
      if (std::optional<soap::Fault> fault =
              replays_.check(endpoint.name, use, use.repeats != any, now))
        return std::move(*fault);
    }
    security::remove_own_credentials(account, request.headers, *message);
  }
  // The login was for us, so the target's connections need not be this caller's alone.
  if (!account.principal.empty()) http::erase(request.headers, http::tie_header);
  return core::Peer{.address = request.peer_address, .name = account.name, .tls = request.tls};
}

core::Peer unchecked_peer(const http::ReceivedRequest& request) {
  core::Peer peer{.address = request.peer_address,
                  .authorization = std::string(http::find(request.headers, "Authorization")),
                  .tls = request.tls};
  const std::optional<security::UserAndPassword> basic = security::read_basic(peer.authorization);
  peer.user =
      basic ? "basic " + basic->user : peer.authorization.substr(0, peer.authorization.find(' '));
  // Some tokens have no scheme before them.
  if (!basic && peer.user == peer.authorization) peer.user.clear();
  if (!basic) peer.user += security::user_claimed_in(peer.authorization);
  // After NTLM or Negotiate, the connection itself is the caller's credential.
  if (const std::string_view tie = http::find(request.headers, http::tie_header); !tie.empty()) {
    peer.user = "logged-in connection";
    if (peer.authorization.empty()) peer.authorization = tie;
  }
  if (request.client_certificate.empty()) return peer;
  peer.user += '\n' + request.client_certificate;
  if (peer.authorization.empty()) {
    peer.name = request.client_certificate;
  } else {
    peer.authorization += '\n' + request.client_certificate;  // A gateway speaks for many users.
  }
  return peer;
}

void log_refusal(const core::EndpointSettings& endpoint, const http::ReceivedRequest& request,
                 const soap::Fault& fault) {
  // Many clients give a password only when they are asked for it.
  const bool is_first_try =
      fault.http_status == 401 && http::find(request.headers, "Authorization").empty();
  log::write(is_first_try ? log::Level::debug : log::Level::warning, {.endpoint = endpoint.name},
             fmt::format("refused a request from {}: {}", request.peer_address, fault.reason));
}

void add_challenge(http::Response& response) {
  if (response.status != 401) return;
  response.headers.push_back({"WWW-Authenticate", R"(Basic realm="rmproxy", charset="UTF-8")"});
}

http::Response turn_away(const core::EndpointSettings& endpoint,
                         const http::ReceivedRequest& request, const soap::Fault& fault,
                         const soap::Message* message) {
  log_refusal(endpoint, request, fault);
  soap::Unreadable refused{fault, soap_version_in(request.headers)};
  if (message != nullptr) {
    refused = {fault, message->payload.version, message->addressing.version,
               message->addressing.message_id};
  }
  http::Response response = refusal(refused);
  if (response.status == 401) add_challenges(endpoint.gate.get(), request, response);
  return response;
}

}  // namespace rmproxy::channel
