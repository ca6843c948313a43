// Sees that one transmission to the target has the Kerberos, SPNEGO or issued token of its policy.
//
// Promise: one transmission of an endpoint at a time waits for the KDC or negotiates.
// Threads: one at a time.
#pragma once

#include "proxy/channel/contexts.h"
#include "proxy/wss/spnego.h"

namespace rmproxy::channel {

class OwnToken {
 public:
  // `protection` is the one that has the token.
  OwnToken(Contexts& contexts, std::string endpoint, const policy::Protection& protection,
           wss::TokenSupply& supply)
      : contexts_(contexts),
        endpoint_(std::move(endpoint)),
        protection_(protection),
        supply_(supply) {}
  OwnToken(const OwnToken&) = delete;
  OwnToken& operator=(const OwnToken&) = delete;
  ~OwnToken() { end_turn({"the attempt was abandoned"}); }

  // Before each request that needs the token, as SecuredSending's of the same names.
  bool must_wait(Instant now, const std::function<void()>& resume);
  bool must_log_in() const { return supply_.account && !token_ && !legs_ && !failure_; }
  void log_in();
  security::Inquiry::Need need_of_sts(Instant now);

  // Then one of these three is set.
  wss::TokenPtr take();
  const std::optional<wss::SpnegoLegs>& legs() const { return legs_; }  // They come first.
  const std::optional<Contexts::Setback>& failure() const { return failure_; }

  // The ends of a leg. `clock` is from security::clock_complaint().
  void on_answered(const Bytes& response, std::string_view clock, Instant now);
  void on_failed(const Contexts::Setback& setback, std::string_view clock);

  // What the target made of the token. on_refused() gives the cause, unless another is worth
  // trying.
  void on_accepted();
  std::optional<std::string> on_refused(const std::string& reason, std::string_view clock,
                                        Instant now);

 private:
  bool is(policy::TokenUse::Kind kind) const { return protection_.token->kind == kind; }
  bool is_ready(Instant now);
  void fail(Contexts::Setback setback);
  void end_turn(Contexts::Setback failure);

  Contexts& contexts_;
  const std::string endpoint_;
  const policy::Protection& protection_;
  wss::TokenSupply& supply_;
  wss::TokenPtr token_;
  std::optional<wss::SpnegoLegs> legs_;
  std::optional<Contexts::Setback> failure_;
  wss::SpnegoDialect dialect_ = supply_.dialect;
  std::string first_refusal_;  // While the other dialect is being tried.
  std::shared_ptr<const Contexts::Negotiation> awaited_;
  bool has_turn_ = false;
  bool may_be_replaced_ = true;
};

}  // namespace rmproxy::channel
