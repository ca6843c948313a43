// A request that has come in, and the ways to answer it.
#pragma once

#include <string>

#include "proxy/core/destination/waiters.h"

namespace rmproxy::core {

// The parts that a message may be for.
struct Recipients {
  Runtime& runtime;
  Deliveries& deliveries;
  ResponseQueues& response_queues;
  Outbox& outbox;
  Settlement& settlement;
  Lanes& lanes;
  OutboundSequences& outbound;
  InboundSequences& inbound;
  Waiters& waiters;
};

class Incoming {
 public:
  Incoming(const Recipients& parts, Arrival&& arrival);

  const Recipients& parts() const { return *parts_; }
  Runtime& runtime() const { return parts_->runtime; }
  Endpoint& endpoint() const { return *endpoint_; }
  const soap::Message& message() const { return arrival.decoded.message; }
  const rm::Content& content() const { return arrival.decoded.content; }

  // Sets `arrival.reading`, unless the channel has, as it does but for a reload in between.
  void read_properties();

  // The sequence with that identifier, if it is this sender's own.
  InboundSequence* own_sequence(const std::string& identifier) const;
  // Likewise the one that came with that offer, and one that we send on.
  InboundSequence* own_offering(const std::string& offered) const;
  OutboundSequence* own_outbound(const std::string& identifier) const;
  ShownContext shown_context() const;
  // The fault to raise if we may not send to an address that this message names.
  std::optional<soap::Fault> check_address(const std::optional<soap::EndpointReference>& reference,
                                           std::string_view header) const;

  void respond(Outgoing&& response) const;
  // The response to a control message, which goes to its ReplyTo.
  void answer(rm::Content&& content) const;
  // A refusal changes nothing. `sequence` is the known sequence that it is about.
  void refuse(const soap::Fault& fault, const InboundSequence* sequence = nullptr) const;
  void refuse(rm::FaultKind kind, const std::string& identifier, std::string reason,
              const InboundSequence* sequence = nullptr) const;
  // True, after a refusal, unless the sender is a caller or is known to be the target.
  bool refuse_stranger(std::string_view deed) const;
  // It may be sent again later.
  void refuse_for_now(std::string reason, const InboundSequence* sequence = nullptr) const;

  Arrival arrival;
  std::string caller;  // On a sequence, as it was when it made that. Empty on the target's side.
  CallerDialect spoken;

 private:
  const InboundSequence* sequence_named() const;
  bool may_send_to(std::string_view address) const;
  void send_to(const soap::EndpointReference& reference, Outgoing&& message) const;

  const Recipients* parts_;
  Endpoint* endpoint_;
};

}  // namespace rmproxy::core
