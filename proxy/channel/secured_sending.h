// The stages of WS-Security for a request of ours, and for the answer to it.
//
// Promise: no acknowledgement, reply or fault of the application's reaches the core unverified.
//          An unverified answer can say at most what HTTP's status could: that nothing ran.
// Threads: one at a time.
#pragma once

#include "proxy/channel/channel.h"
#include "proxy/channel/conversation.h"
#include "proxy/channel/own_token.h"
#include "proxy/core/runtime/shell.h"
#include "proxy/wss/protect.h"

namespace rmproxy::channel {

class SecuredSending {
 public:
  // Null if that side of the endpoint has no message security. It refers to `transmission`.
  static std::unique_ptr<SecuredSending> of(Channel& channel, core::Transmission& transmission,
                                            bool is_for_target);
  SecuredSending(Channel& channel, core::Transmission& transmission, wss::Exchange blank);

  // Call before each request. If true, call again once `resume` has been called.
  bool must_wait(Instant now, const std::function<void()>& resume);
  // Call next. If true, call log_in() on a worker that may wait for the KDC, and begin again.
  bool must_log_in() const { return needs_own_token() && own_token_->must_log_in(); }
  void log_in() { own_token_->log_in(); }
  // Call last, and again if the STS has to be asked first.
  security::Inquiry::Need need_of_sts(Instant now);
  const std::shared_ptr<security::Inquiry>& sts() const { return blank_.party->tokens->sts; }
  // The transmission's message, or one about its context or its token.
  const core::Outgoing& next_message();
  // If false, settle() gives the reason, whatever it is told.
  bool protect(http::Request& request, bool as_mtom, Instant now);

  // Whether this response only says that the answer will be posted. `take` gets that, on any
  // thread, unless timeout() passes first; the exchange then ends with unposted().
  bool is_receipt(const http::ReceivedResponse& response) const;
  void await_post(const http::Headers& receipt, PostedAnswers::Take take);
  Duration timeout() const { return std::min(transmission_.timeout, Duration(60'000)); }
  http::Failure unposted() const;

  // A response that is verified becomes the plain one.
  void verify(http::ReceivedResponse& response, const soap::Limits& limits, Instant now);
  // An answer that repeats a bearer's assertion would take it to the store and to the caller.
  void blot_out(http::ReceivedResponse& response) const;
  // Nothing if a further request is needed first.
  std::optional<core::Answer> settle(core::Answer&& answer, Instant now);

 private:
  bool is_negotiating() const { return conversation_ && conversation_->request(); }
  bool is_bootstrap() const {
    return is_negotiating() && conversation_->request()->ask() != wss::Ask::cancel;
  }
  bool needs_own_token() const;
  bool is_in_legs() const { return own_token_ && own_token_->legs(); }
  const wss::OperationCoverage& coverage() const;
  bool heeds_posted_refusal();
  const core::Outgoing& ask(std::string action, std::string_view body);
  void address_caller();
  bool take_token(Instant now);
  bool fail(const wss::Unprotectable& reason);
  void check_relation(const core::Answer& answer);
  std::optional<core::Answer> settle_negotiation(core::Answer&& answer, Instant now);
  void take_cookies(const core::Answer& answer);
  Contexts::Setback setback_in(const core::Answer& answer) const;
  void settle_leg(const core::Answer& answer, Instant now);
  std::optional<core::Answer> without_token(Instant now);
  std::optional<std::string> blame_token(const std::string& cause, Instant now);
  core::Answer without_context() const;
  core::Answer held_back(const Contexts::Setback& setback, const std::string& cause) const;
  core::Answer distrusted(core::Answer&& answer) const;
  core::Answer not_sent(core::Outcome::Kind kind, const std::string& cause) const;

  Channel& channel_;
  core::Transmission& transmission_;
  const wss::Exchange blank_;
  std::optional<Conversation> conversation_;
  std::optional<OwnToken> own_token_;
  core::Outgoing token_request_;
  std::optional<PostedAnswers::Expectation> expectation_;  // Of the answer to that.
  std::vector<std::string> cookies_;                       // Set with a context, as by a balancer.

  wss::Exchange exchange_;
  std::string doubt_;                    // Why the last answer is not believed.
  std::string clock_complaint_;          // About the last answer.
  std::optional<core::Answer> verdict_;  // Known already.
};

}  // namespace rmproxy::channel
