// Sees that one transmission to the target has a security context: it asks for one, renews it in
// good time, replaces one that the target has forgotten, and cancels it after its sequence.
//
// Threads: one at a time.
#pragma once

#include "proxy/channel/contexts.h"
#include "proxy/soap/message.h"
#include "proxy/wss/party.h"
#include "proxy/wss/trust.h"

namespace rmproxy::channel {

class Conversation {
 public:
  Conversation(Contexts& contexts, std::string endpoint, std::string name, const wss::Party& party)
      : contexts_(contexts),
        endpoint_(std::move(endpoint)),
        name_(std::move(name)),
        party_(party) {}
  Conversation(const Conversation&) = delete;
  Conversation& operator=(const Conversation&) = delete;
  ~Conversation() { stop_leading({"the attempt was abandoned"}); }

  // Call before each request. If true, call again once `resume` has been called.
  bool must_wait(Instant now, const std::function<void()>& resume);
  const std::optional<wss::TokenRequest>& request() const { return request_; }  // That comes first.
  const wss::ContextPtr& context() const { return context_; }
  wss::ContextKey key() const;                                   // Needs a context.
  const Contexts::Setback& failure() const { return failure_; }  // Why there is no context.

  // The ends of request(). False if that leaves no context and nothing more to try.
  bool on_granted(const soap::Message& response, Instant now);
  bool on_failed(const Contexts::Setback& setback, Instant now);

  // The target refused a message's security. False if no other key can be the remedy.
  bool remedy(const soap::Fault& fault, bool is_unsigned);
  void cancel();

 private:
  bool is_usable(Instant now) const;
  void keep(wss::Context context);
  void stop_leading(Contexts::Setback failure);

  Contexts& contexts_;
  const std::string endpoint_;
  const std::string name_;
  const wss::Party& party_;
  wss::ContextPtr context_;
  std::string spurned_;   // The identifier of one that the target seems not to know.
  wss::ContextPtr worn_;  // One that it wants renewed.
  bool tries_first_key_ = false;
  std::optional<wss::TokenRequest> request_;
  std::shared_ptr<const Contexts::Negotiation> awaited_;
  bool leads_ = false;
  bool is_fresh_ = false;  // It was negotiated for this very transmission.
  Contexts::Setback failure_;
};

}  // namespace rmproxy::channel
