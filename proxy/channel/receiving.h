// The stages of a partner's request, and of the response to it.
//
//     in:   verify -> unpack -> authenticate -> interpret
//     back: render -> inline -> secure -> compress
#pragma once

#include "proxy/channel/channel.h"
#include "proxy/core/runtime/outgoing.h"
#include "proxy/security/inquiry.h"

namespace rmproxy::channel {

class SecuredReceiving;

// How a request's sender is to be answered.
struct WayBack {
  // Set if the request is not for the core. It may leave once Channel::unsaved is stored.
  const core::Outgoing* own_response() const;
  std::shared_ptr<security::Inquiry> notice() const;  // Set if it also calls for a request of ours.
  // The bytes that response() has to go through.
  std::size_t effort(const core::Outgoing& outgoing) const;
  http::Response response(const core::Outgoing& outgoing, Instant now) const;

  soap::Version version = soap::Version::v1_1;
  bool wants_ticket = false;
  bool wants_gzip = false;
  bool takes_mtom = true;  // Else the parts of an MTOM response are inlined.
  // Set where a Timestamp from the target would be meant for the proxy, or the caller's was.
  bool hides_timestamp = false;
  bool wants_timestamp = false;
  std::shared_ptr<const SecuredReceiving> security;
  std::shared_ptr<const Trace> trace;
};

// Fills in `arrival`, which has its side. The error is the request's refusal.
Result<WayBack, http::Response> receive(Channel& channel, const core::Settings& settings,
                                        const core::EndpointSettings& endpoint,
                                        http::ReceivedRequest&& request, core::Arrival& arrival,
                                        Instant now);

// In the form that the ticket's request had.
inline WayBack way_back_to_ticket(const core::Outgoing& reply) {
  return {.takes_mtom = !reply.message || !core::needs_inlining(*reply.message)};
}
inline http::Response response_to_ticket(const core::Outgoing& reply) {
  return way_back_to_ticket(reply).response(reply, {});
}

}  // namespace rmproxy::channel
