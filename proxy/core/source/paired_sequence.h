// What an outbound sequence needs of the inbound one that runs the other way.
#pragma once

#include "proxy/core/deliveries/deliveries.h"
#include "proxy/rm/destination.h"

namespace rmproxy::core {

class PairedSequence {
 public:
  virtual ~PairedSequence() = default;

  virtual const store::Inbound& record() const = 0;
  virtual const rm::Destination& destination() const = 0;
  bool is_terminated() const { return destination().phase() == rm::Destination::Phase::terminated; }
  virtual rm::Acknowledgement acknowledgement() const = 0;

  // While pinned it does not time out: it lives as long as the sequence that offered it.
  virtual void pin(bool pinned) = 0;
  // `delivery` is null for a message that goes to no lane.
  virtual void accept(const rm::SequenceHeader& header, Delivery* delivery) = 0;
  virtual void acknowledge_at_address(bool at_once) = 0;
  virtual void on_acknowledgement_carried_to(const soap::EndpointReference& to) = 0;
  virtual void on_replies_forgotten() = 0;
  virtual void terminate() = 0;
};

struct Pairing {
  std::function<PairedSequence*(SequenceId)> find;
  std::function<void(store::Inbound)> open;
};

}  // namespace rmproxy::core
