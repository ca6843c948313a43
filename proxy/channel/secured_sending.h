// The stages of WS-Security for a request of ours, and for the answer to it.
//
// Promise: no acknowledgement, reply or fault of the application's reaches the core unverified.
//          An unverified answer can say at most what HTTP's status could: that nothing ran.
// Threads: one at a time.
#pragma once

#include "proxy/channel/channel.h"
#include "proxy/channel/conversation.h"
#include "proxy/core/runtime/shell.h"
#include "proxy/wss/exchange.h"

namespace rmproxy::channel {

class SecuredSending {
 public:
  // Null if that side of the endpoint has no message security. It refers to `transmission`.
  static std::unique_ptr<SecuredSending> of(Channel& channel, core::Transmission& transmission,
                                            bool is_for_target);
  SecuredSending(Channel& channel, core::Transmission& transmission, wss::Exchange blank);

  // Call before each request. If true, call again once `resume` has been called.
  bool must_wait(Instant now, std::function<void()> resume);
  bool is_negotiating() const { return conversation_ && conversation_->request(); }
  // The transmission's message, or one about its context.
  const core::Outgoing& next_message();
  // If false, settle() gives the reason, whatever it is told.
  bool protect(http::Request& request, bool as_mtom, Instant now);

  // A response that is verified becomes the plain one.
  void verify(http::ReceivedResponse& response, const soap::Limits& limits, Instant now);
  // Nothing if a further request is needed first.
  std::optional<core::Answer> settle(core::Answer&& answer, Instant now);

 private:
  const wss::OperationCoverage& coverage() const;
  void address_caller();
  void check_relation(const core::Answer& answer);
  std::optional<core::Answer> settle_negotiation(core::Answer&& answer, Instant now);
  core::Answer without_context() const;
  core::Answer distrusted(core::Answer&& answer) const;
  core::Answer not_sent(core::Outcome::Kind kind, const std::string& cause) const;

  Channel& channel_;
  core::Transmission& transmission_;
  const wss::Exchange blank_;
  std::optional<Conversation> conversation_;
  core::Outgoing token_request_;
  std::vector<std::string> cookies_;  // Set with a context, as by a balancer.

  wss::Exchange exchange_;
  std::string doubt_;                    // Why the last answer is not believed.
  std::optional<core::Answer> verdict_;  // Known already.
};

}  // namespace rmproxy::channel
