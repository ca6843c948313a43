// The stages of WS-Security for a partner's request, and for the response to it. Requests for a
// security context end here.
//
// Promise: whatever check fails, the sender gets the same fault, and the log has the cause.
#pragma once

#include "proxy/channel/channel.h"
#include "proxy/core/runtime/outgoing.h"
#include "proxy/wss/exchange.h"
#include "proxy/wss/trust.h"

namespace rmproxy::channel {

class SecuredReceiving {
 public:
  // Null if that side of the endpoint has no message security.
  static std::shared_ptr<SecuredReceiving> at(Channel& channel,
                                              const core::EndpointSettings& endpoint,
                                              core::Side side);
  SecuredReceiving(Channel& channel, const core::EndpointSettings& endpoint, wss::Exchange exchange)
      : channel_(channel), endpoint_(endpoint.name), exchange_(std::move(exchange)) {}

  // In this order. Each gives the response if the request ends there, as when it is refused.
  std::optional<http::Response> verify(const core::EndpointSettings& endpoint,
                                       http::ReceivedRequest& request, const soap::Limits& limits,
                                       Instant now);
  std::optional<http::Response> admit(const core::EndpointSettings& endpoint,
                                      http::ReceivedRequest& request, core::Arrival& arrival,
                                      Instant now);

  // Set if the request is not for the core. It may leave once what the channel remembers is stored.
  const std::optional<core::Outgoing>& own_response() const { return own_response_; }
  void protect(http::Response& response, Instant now) const;
  // Set if its answer is a request of ours.
  const std::shared_ptr<security::Inquiry>& notice() const { return notice_; }

 private:
  bool is_awaited(const soap::Envelope& envelope, const http::ReceivedRequest& request) const;
  bool is_refusal_of_ours(const soap::Envelope& envelope) const;
  void confirm_cancellation(const core::EndpointSettings& endpoint, const soap::Message& cancel,
                            Instant now);
  bool ends_here(const core::EndpointSettings& endpoint, const core::Decoded& decoded, Instant now);
  Result<core::Peer, soap::Fault> identify(const core::EndpointSettings& endpoint,
                                           http::ReceivedRequest& request, core::Decoded& decoded,
                                           Instant now);
  Result<std::string> negotiate(const core::Arrival& arrival, Instant now);
  void remember_certificate(const std::string& caller);
  http::Response refuse(const http::ReceivedRequest& request, const std::string& cause,
                        bool is_about_context = false) const;

  Channel& channel_;
  std::string endpoint_;
  wss::Exchange exchange_;
  core::CallerDialect spoken_;
  bool is_mtom_ = false;
  std::optional<wss::Ask> ask_;
  std::string signature_;
  Instant good_until_{};
  std::optional<core::Outgoing> own_response_;
  std::shared_ptr<security::Inquiry> notice_;
};

}  // namespace rmproxy::channel
