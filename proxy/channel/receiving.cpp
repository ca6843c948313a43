#include "proxy/channel/receiving.h"

#include <fmt/core.h>

#include "proxy/channel/classification.h"
#include "proxy/channel/interpretation.h"
#include "proxy/channel/rendering.h"
#include "proxy/channel/secured_receiving.h"
#include "proxy/core/deliveries/evidence.h"
#include "proxy/secrets/redaction.h"
#include "proxy/security/gate.h"
#include "proxy/security/login.h"
#include "proxy/soap/compression.h"
#include "proxy/soap/renewal.h"
#include "proxy/soap/xop.h"

namespace rmproxy::channel {
namespace {

WayBack way_back(const core::EndpointSettings& endpoint, const http::Headers& headers,
                 bool is_compressed, const core::Arrival& arrival) {
  const soap::Message& message = arrival.decoded.message;
  const bool wants_timestamp = message.security && message.security->timestamp;
  const bool has_callers = endpoint.gate && endpoint.gate->has_callers();
  return {
      .version = message.payload.version,
      .wants_gzip = (endpoint.compress || is_compressed) &&
                    http::find(headers, "Accept-Encoding").find("gzip") != std::string_view::npos,
      .takes_mtom =
          arrival.side == core::Side::target || soap::is_mtom(message.payload.multipart_type),
      .hides_timestamp =
          (has_callers && wants_timestamp) || (endpoint.login && endpoint.login->is_in_envelope()),
      .wants_timestamp = wants_timestamp};
}

std::optional<http::Response> admit(Channel& channel, const core::EndpointSettings& endpoint,
                                    http::ReceivedRequest& request, core::Arrival& arrival,
                                    Instant now) {
  auto peer = arrival.side == core::Side::caller
                  ? channel.authenticator.admit(endpoint, request, &arrival.decoded, now)
                  : unchecked_peer(request);
  if (!peer) return turn_away(endpoint, request, peer.error(), &arrival.decoded.message);
  arrival.peer = std::move(*peer);
  return std::nullopt;
}

}  // namespace

Result<WayBack, http::Response> receive(Channel& channel, const core::Settings& settings,
                                        const core::EndpointSettings& endpoint,
                                        http::ReceivedRequest&& request, core::Arrival& arrival,
                                        Instant now) {
  const bool is_compressed = !http::find(request.headers, "Content-Encoding").empty();
  const auto security = SecuredReceiving::at(channel, endpoint, arrival.side);
  if (security) {
    if (auto refused = security->verify(endpoint, request, settings.limits.message, now))
      return std::move(*refused);
  }
  if (const auto unreadable =
          unpack_into(arrival.decoded, request.headers, std::exchange(request.body, {}),
                      soap::Role::request, settings.limits.message)) {
    return refusal(*unreadable, settings.public_url);
  }
  if (auto refused = security ? security->admit(endpoint, request, arrival, now)
                              : admit(channel, endpoint, request, arrival, now)) {
    return std::move(*refused);
  }

  soap::Message& message = arrival.decoded.message;
  WayBack back = way_back(endpoint, request.headers, is_compressed, arrival);
  back.security = security;
  if (back.own_response() != nullptr) return back;  // Its entropy is not for the trace.
  if (channel.tracer.is_on()) {
    back.trace =
        channel.tracer.begin(endpoint.name, "in", "from " + request.peer_address, request.headers,
                             {message.envelope.outline.source}, settings.secrecy);
  }
  if (message.fault) {
    message.fault->reason = secrets::redacted_text(message.fault->reason, settings.secrecy);
    arrival.outcome = outcome_of(*message.fault, {.status = 500});
  }
  if (std::holds_alternative<rm::Application>(arrival.decoded.content.body)) {
    arrival.decoded.evidence = core::evidence_of(message, settings.audit);
  }
  interpret(arrival, endpoint, std::move(request.headers));
  back.wants_ticket = arrival.wants_ticket;
  return back;
}

const core::Outgoing* WayBack::own_response() const {
  return security && security->own_response() ? &*security->own_response() : nullptr;
}

std::shared_ptr<security::Inquiry> WayBack::notice() const {
  return security ? security->notice() : nullptr;
}

std::size_t WayBack::effort(const core::Outgoing& outgoing) const {
  if (security && outgoing.kind != core::Outgoing::Kind::receipt)
    return effort_to_secure(outgoing.size());
  const bool is_inlined =
      !takes_mtom && outgoing.message && soap::is_mtom(outgoing.message->content_type);
  return wants_gzip || is_inlined ? outgoing.size() : effort_to_convert(outgoing);
}

http::Response WayBack::response(const core::Outgoing& outgoing, Instant now) const {
  http::Response response = to_response(outgoing);
  auto& [status, headers, body] = response;
  if (wants_ticket && status == 202 && !outgoing.ticket_url.empty()) {
    headers.push_back({"Preference-Applied", "respond-async"});
  }
  if (trace) trace->log(fmt::format("response {}", status), headers, body);
  if (body.empty()) return response;
  if (!takes_mtom && soap::is_mtom(outgoing.message ? outgoing.message->content_type : "")) {
    soap::inline_parts(headers, body);
  }
  if (security) {
    security->protect(response, now);
  } else if (hides_timestamp) {
    soap::renew_credentials(headers, body,
                            {.timestamp = wants_timestamp ? security::write_timestamp(now) : ""});
  }
  if (wants_gzip && http::find(headers, "Content-Encoding").empty()) {
    headers.push_back({"Content-Encoding", "gzip"});
    body = {soap::gzip(body)};
  }
  return response;
}

}  // namespace rmproxy::channel
