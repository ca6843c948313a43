// Gives a lane's messages to outbound sequences.
#pragma once

#include "proxy/core/source/outbound_sequences.h"

namespace rmproxy::core {

class ReliableReceiver final : public Receiver {
 public:
  ReliableReceiver(Runtime& runtime, Settlement& settlement, OutboundSequences& outbound)
      : runtime_(runtime), settlement_(settlement), outbound_(outbound) {}

  bool take(Lane& lane, const DeliveryPtr& delivery) override;
  void on_retired(const Lane& lane);  // A caller's own sequence is its session.

 private:
  bool hand_to_target(Lane& lane, const DeliveryPtr& delivery);
  bool hand_to_idle_sequence(Lane& lane, const DeliveryPtr& delivery);
  OutboundSequence* ending_predecessor(const Lane& lane, const Delivery& delivery) const;

  Runtime& runtime_;
  Settlement& settlement_;
  OutboundSequences& outbound_;
};

}  // namespace rmproxy::core
