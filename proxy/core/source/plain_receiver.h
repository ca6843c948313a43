// Sends a lane's messages over a hop without RM, and makes something of the answers.
//
// Promise: "sending" is committed before a transmission, so a crash leaves at most one delivery of
//          an ordered lane in doubt.
#pragma once

#include "proxy/core/egress/polls.h"
#include "proxy/core/source/lane.h"

namespace rmproxy::core {

class PlainReceiver final : public Receiver {
 public:
  PlainReceiver(Runtime& runtime, Deliveries& deliveries, Outbox& outbox, Polls& polls,
                Settlement& settlement)
      : runtime_(runtime),
        deliveries_(deliveries),
        outbox_(outbox),
        polls_(polls),
        settlement_(settlement) {}

  bool take(Lane& lane, const DeliveryPtr& delivery) override;

 private:
  Outgoing compose(const Delivery& delivery);
  void on_answer(Lane& lane, Delivery& delivery, Answer&& answer, const Turn& turn,
                 const Url* target);
  void on_unclear(Lane& lane, Delivery& delivery, const Outcome& outcome, const Turn& turn);
  void on_probed(Lane& lane, Delivery& delivery, const Outcome& outcome, bool is_down,
                 const Turn& turn);
  void on_doubt(Lane& lane, Delivery& delivery, const std::string& cause, const Turn& turn);
  void retry_later(Lane& lane, Delivery& delivery, const std::string& cause);

  Runtime& runtime_;
  Deliveries& deliveries_;
  Outbox& outbox_;
  Polls& polls_;
  Settlement& settlement_;
};

}  // namespace rmproxy::core
