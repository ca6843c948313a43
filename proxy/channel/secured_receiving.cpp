#include "proxy/channel/secured_receiving.h"

#include "base/log.h"
#include "proxy/channel/rendering.h"
#include "proxy/channel/secured_body.h"
#include "proxy/channel/trust_request.h"
#include "proxy/core/runtime/passed_headers.h"
#include "proxy/security/gate.h"
#include "proxy/soap/escape.h"
#include "proxy/soap/fault_xml.h"
#include "proxy/soap/headers.h"
#include "proxy/soap/xop.h"
#include "proxy/wss/names.h"

namespace rmproxy::channel {
namespace {

using wss::Ask;

bool has_accounts(const core::EndpointSettings& endpoint) {
  return endpoint.gate && !endpoint.gate->accounts.empty();
}

// The configuration may have changed since it was issued.
Result<> is_still_trusted(const core::EndpointSettings& endpoint, const wss::Context& context,
                          Instant now) {
  const wss::Party& party = *endpoint.caller_security;
  if (has_accounts(endpoint) && !endpoint.gate->accounts.contains(context.caller)) {
    return Error{fmt::format("'{}' is not among the callers", context.caller)};
  }
  const policy::Protection& bootstrap = *party.protection.bootstrap;
  if (!bootstrap.endorsement && bootstrap.binding != policy::Binding::asymmetric) return {};
  const Result<wss::Certificate> certificate =
      party.authorities.vouch_for(context.certificate, now);
  if (!certificate) return certificate.error();
  const std::string subject =
      has_accounts(endpoint) ? endpoint.gate->accounts.at(context.caller).subject : "";
  if (subject.empty() || subject == (*certificate)->subject) return {};
  return Error{fmt::format("'{}' now has another subject", context.caller)};
}

// Java's HTTP client sends the very same bytes again when a response is lost, and Metro gives up at
// a fault. So they may come again where that runs nothing: not as a plain message, nor as a poll.
std::uint32_t resends_allowed(const rm::Content& content, bool is_about_context) {
  const bool runs = std::holds_alternative<rm::MakeConnection>(content.body) ||
                    (std::holds_alternative<rm::Application>(content.body) && !content.sequence &&
                     !is_about_context);
  return runs ? 0 : 2;
}

core::CallerDialect dialect_of(const soap::Envelope& envelope) {
  const soap::Addressing addressing = soap::salvage_addressing(envelope);
  return {.dialect = {.soap = envelope.version,
                      .addressing = addressing.version.value_or(AddressingVersion::v2005_08)},
          .addressed = addressing.version.has_value(),
          .message_id = addressing.message_id};
}

}  // namespace

std::shared_ptr<SecuredReceiving> SecuredReceiving::at(Channel& channel,
                                                       const core::EndpointSettings& endpoint,
                                                       core::Side side) {
  const bool is_callers = side == core::Side::caller;
  const auto& party = is_callers ? endpoint.caller_security : endpoint.security;
  if (!party) return nullptr;
  return std::make_shared<SecuredReceiving>(
      channel, endpoint,
      wss::Exchange{.party = party,
                    .role = is_callers ? wss::Role::recipient : wss::Role::initiator,
                    .partner = party->partner});
}

http::Response SecuredReceiving::refuse(const http::ReceivedRequest& request,
                                        const std::string& cause, bool is_about_context) const {
  log::warning({.endpoint = endpoint_}, "refused a secured request from {}: {}",
               request.peer_address, cause);
  soap::Fault fault =
      security::security_fault("InvalidSecurity",
                               "not delivered, unless it was accepted before: the message did not "
                               "pass this endpoint's security checks",
                               500);
  if (is_about_context) {
    fault.subcodes = {{std::string(wss::uri::conversation(exchange_.protection().generation)),
                       "BadContextToken"}};
    fault.reason =
        "not delivered, unless it was accepted before: its security context is unknown or has "
        "expired";
  }
  return to_response(core::fault_message(spoken_, fault, {}));
}

std::optional<http::Response> SecuredReceiving::verify(const core::EndpointSettings& endpoint,
                                                       http::ReceivedRequest& request,
                                                       const soap::Limits& limits,
                                                       Instant now) try {
  const wss::Party& party = *exchange_.party;
  const bool is_callers = exchange_.role == wss::Role::recipient;
  spoken_.dialect.soap = soap_version_in(request.headers);
  is_mtom_ = soap::is_mtom(http::find(request.headers, "Content-Type"));
  const SecuredBody body(party, request.headers, request.body, limits);
  spoken_ = dialect_of(body.envelope());
  if (is_callers && exchange_.is_under_tls_alone() && !request.tls) {
    return refuse(request, "the policy has a TransportBinding, and it did not come over TLS");
  }
  const bool is_duplex = !party.answers_at.empty();
  if (is_duplex && is_awaited(body.envelope(), request)) return http::Response{202};
  if ((is_callers || is_duplex) && party.protection.bootstrap)
    ask_ = wss::ask_named_by(body.action(), party.protection.generation);
  if (!is_callers && ask_ != Ask::cancel) ask_.reset();
  exchange_.is_bootstrap = ask_ == Ask::issue || ask_ == Ask::renew;

  const wss::FindContext find = [&](const std::string& identifier) {
    return is_callers ? channel_.contexts.named(endpoint.name, Contexts::name_of_issued(identifier))
                      : channel_.contexts.held_with(endpoint.name, identifier);
  };
  const wss::OperationCoverage& coverage = party.other_operations;
  const auto attempt = [&] {
    return body.verify(exchange_, is_callers ? coverage.request : coverage.response, find, now,
                       request.headers, request.body);
  };
  auto verified = attempt();
  if (!verified && ask_ == Ask::renew && !exchange_.context_key.instance.empty() &&
      exchange_.has_credentials()) {
    exchange_.context_key.bytes = exchange_.context->keys.back().bytes;  // See earlier_keys().
    verified = attempt();
  }
  if (!verified && is_duplex && is_refusal_of_ours(body.envelope())) return http::Response{202};
  if (!verified) throw wss::Refusal(verified.error());
  signature_ = std::move(verified->signature);
  good_until_ = verified->good_until;
  return std::nullopt;
} catch (const wss::Refusal& refusal) {
  return refuse(request, refusal.what(), refusal.is_about_context);
}

bool SecuredReceiving::is_awaited(const soap::Envelope& envelope,
                                  const http::ReceivedRequest& request) const {
  http::ReceivedResponse answer{.status = envelope.fault() ? 500 : 200, .body = request.body};
  for (const http::Header& header : request.headers) {
    if (http::is_one_of(header.name, {"Content-Type", "Content-Encoding"}))
      answer.headers.push_back(header);
  }
  return channel_.posted.deliver(soap::salvage_addressing(envelope).relates_to, std::move(answer));
}

// Signed or not, it only makes the next transmission try for another key.
bool SecuredReceiving::is_refusal_of_ours(const soap::Envelope& envelope) const {
  if (!envelope.fault()) return false;
  const soap::Fault fault = soap::read_fault(envelope.fault(), envelope.version);
  if (!is_security_refusal(fault, exchange_.protection().generation) ||
      !channel_.posted.note_refusal(soap::salvage_addressing(envelope).relates_to, fault)) {
    return false;
  }
  log::warning({.endpoint = endpoint_}, "the target refused the security of a message with {}",
               soap::excerpt(fault.subcodes.back().name));
  return true;
}

// A duplex service ends its context itself, and keeps the session open until it is answered.
void SecuredReceiving::confirm_cancellation(const core::EndpointSettings& endpoint,
                                            const soap::Message& cancel, Instant now) {
  const policy::Generation generation = exchange_.protection().generation;
  core::Outgoing answer =
      trust_request(spoken_.dialect, wss::response_action(Ask::cancel, generation),
                    wss::confirm_cancellation(cancel.envelope.outline.source, generation), {});
  answer.reply_to.clear();
  answer.relates_to = spoken_.message_id;
  http::Request request = to_request(answer, channel_.addressees.choose(endpoint).to);
  request.url = endpoint.target;
  request.transport = endpoint.transport;
  if (endpoint.login) endpoint.login->authorize(request.headers);
  wss::Exchange exchange = exchange_;
  if (protect_body(exchange, request.headers, request.body, {}, false, now))
    notice_ = std::make_shared<security::Notice>(std::move(request));
  channel_.contexts.drop_held(endpoint_, exchange_.context->identifier);
}

// A verified request of the target's that is about security, and so not for the core.
bool SecuredReceiving::ends_here(const core::EndpointSettings& endpoint,
                                 const core::Decoded& decoded, Instant now) {
  if (ask_ && exchange_.context) {
    confirm_cancellation(endpoint, decoded.message, now);
    return true;
  }
  // One that is numbered as a reply comes from the application.
  return !decoded.content.sequence && is_refusal_of_ours(decoded.message.envelope);
}

Result<core::Peer, soap::Fault> SecuredReceiving::identify(const core::EndpointSettings& endpoint,
                                                           http::ReceivedRequest& request,
                                                           core::Decoded& decoded, Instant now) {
  if (exchange_.role == wss::Role::initiator) return unchecked_peer(request);
  if (exchange_.partner) request.client_certificate = (*exchange_.partner)->subject;
  const bool is_in_context = exchange_.protection().bootstrap != nullptr;
  Result<core::Peer, soap::Fault> peer = unchecked_peer(request);
  if (!is_in_context || decoded.message.security) {
    peer = channel_.authenticator.admit(endpoint, request, &decoded, now);
  }
  if (!peer) return peer;
  if (is_in_context) {
    peer->name = exchange_.context->caller;
    peer->context = Contexts::name_of_issued(exchange_.context->identifier);
  } else if (exchange_.partner && !has_accounts(endpoint)) {
    peer->name = request.client_certificate;
  }
  if (const Result<> trusted =
          is_in_context ? is_still_trusted(endpoint, *exchange_.context, now) : Result<>();
      !trusted) {
    return soap::Fault{.reason = "its context is no longer good: " + trusted.error().message};
  }
  return peer;
}

std::optional<http::Response> SecuredReceiving::admit(const core::EndpointSettings& endpoint,
                                                      http::ReceivedRequest& request,
                                                      core::Arrival& arrival, Instant now) {
  const auto is_for_now = [](const soap::Fault& fault) {
    return fault.code == soap::FaultCode::receiver;
  };
  auto peer = identify(endpoint, request, arrival.decoded, now);
  if (!peer && is_for_now(peer.error()))
    return turn_away(endpoint, request, peer.error(), &arrival.decoded.message);
  if (!peer) return refuse(request, peer.error().reason);
  arrival.peer = std::move(*peer);
  // Anybody on the way could have set it, and it would outrank the signed MessageID.
  if (!request.tls && !spoken_.message_id.empty())
    http::erase(request.headers, core::idempotency_header);

  if (!signature_.empty()) {
    // On a sequence, its number would tell a replay too.
    const bool could_do_harm = !arrival.decoded.content.sequence;
    const auto fault = channel_.replays.check(
        endpoint_,
        {.user = "signatures of " + arrival.peer.name,
         .nonce = signature_,
         .repeats = resends_allowed(arrival.decoded.content, ask_.has_value()),
         .good_until = good_until_},
        could_do_harm, now);
    if (fault && !is_for_now(*fault))
      return refuse(request, "it is a replay: its signature has been used before");
    if (fault && could_do_harm)
      return turn_away(endpoint, request, *fault, &arrival.decoded.message);
  }
  if (exchange_.role == wss::Role::initiator) {
    arrival.from_target = arrival.from_target || !exchange_.is_under_tls_alone();
    if (ends_here(endpoint, arrival.decoded, now)) own_response_ = core::receipt();
  } else if (ask_) {
    const Result<std::string> body = negotiate(arrival, now);
    if (!body) return refuse(request, body.error().message);
    own_response_ = core::response_in(
        spoken_, std::make_shared<const store::Message>(core::message_of(
                     soap::make_payload(spoken_.dialect.soap, *body),
                     wss::response_action(*ask_, exchange_.party->protection.generation))));
  } else if (exchange_.protection().binding == policy::Binding::asymmetric &&
             !endpoint.allow_callbacks.empty()) {
    remember_certificate(arrival.peer.name);
  }
  return std::nullopt;
}

Result<std::string> SecuredReceiving::negotiate(const core::Arrival& arrival, Instant now) {
  const wss::Party& party = *exchange_.party;
  const Bytes& request = arrival.decoded.message.envelope.outline.source;
  if (ask_ == Ask::cancel) {
    channel_.contexts.drop(endpoint_, arrival.peer.context);
    return wss::confirm_cancellation(request, party.protection.generation);
  }
  wss::Context context{.caller = arrival.peer.name};
  if (exchange_.partner) context.certificate = (*exchange_.partner)->der;
  if (ask_ == Ask::renew) {
    if (!exchange_.context || exchange_.context->caller != context.caller) {
      return Error{"it asks to renew a context, but is not endorsed with one of that caller's"};
    }
    context.identifier = exchange_.context->identifier;
    context.keys = earlier_keys(*exchange_.context);
  }
  Result<std::string> body =
      issue(request, party.protection.generation, context, party.context_lifetime, now);
  if (!body) return body;
  const std::string name = Contexts::name_of_issued(context.identifier);
  channel_.contexts.keep(endpoint_, name, std::make_shared<const wss::Context>(std::move(context)),
                         now + party.context_lifetime + party.clock_tolerance);
  return body;
}

void SecuredReceiving::remember_certificate(const std::string& caller) {
  const wss::Certificate& certificate = *exchange_.partner;
  const std::string name = "certificate of " + caller;
  const wss::ContextPtr known = channel_.contexts.named(endpoint_, name);
  if (known && known->certificate == certificate->der) return;
  channel_.contexts.keep(endpoint_, name,
                         std::make_shared<const wss::Context>(
                             wss::Context{.caller = caller, .certificate = certificate->der}),
                         certificate->not_after);
}

void SecuredReceiving::protect(http::Response& response, Instant now) const {
  wss::Exchange exchange = exchange_;
  const wss::OperationCoverage& coverage = exchange.party->other_operations;
  const auto done = protect_body(
      exchange, response.headers, response.body,
      exchange.role == wss::Role::recipient ? coverage.response : coverage.request, is_mtom_, now);
  if (done) return;
  // A service's error page, say. It must not go in the clear.
  log::warning({.endpoint = endpoint_}, "a response with HTTP {} could not be protected: {}",
               response.status, done.error().cause);
  response = to_response(core::fault_message(
      spoken_,
      {.code = soap::FaultCode::receiver,
       .reason = fmt::format("outcome unknown: the response, HTTP {}, could not be protected",
                             response.status),
       .outcome = soap::Outcome::unknown},
      {}));
  exchange = exchange_;
  static_cast<void>(
      protect_body(exchange, response.headers, response.body, coverage.response, false, now));
}

}  // namespace rmproxy::channel
