// Every call from a lower layer to a higher one is wired here.
#include "proxy/core/parts.h"

#include <algorithm>

namespace rmproxy::core {

Parts::Parts(Shell& shell, const store::Snapshot& snapshot)
    : runtime(shell, snapshot),
      deliveries(runtime,
                 [this](const Delivery& delivery, QueueId to) {
                   if (Lane* lane = lanes.find(delivery.progress.queue)) lane->release(delivery);
                   history->on_move(delivery, to);
                 }),
      history(std::make_shared<History>(
          runtime, deliveries,
          [this](Delivery& request) {
            settlement.fail_in_doubt(
                request, "the target took it, but no reply came within correlation_timeout");
          })),
      response_queues(runtime, {[this](const auto& key) {
                                  return std::ranges::any_of(lanes.filling(key),
                                                             &Lane::has_waiting);
                                },
                                [this](const auto& key, const std::string& cause) {
                                  for (Lane* lane : lanes.filling(key)) lane->expire(cause);
                                }}),
      settlement(runtime, deliveries,
                 {[this](QueueId id) { return lanes.find(id); },
                  [this](SequenceId id) { return outbound.find(id); },
                  [this](Delivery& request, auto reply) {
                    replies.tell_caller(request, std::move(reply));
                  }}),
      order(runtime.scheduler, [this](QueueId id) { lanes.wake(id); }),
      lanes({runtime, deliveries, targets, settlement, order,
             [this](QueueId id) { return lanes.find(id); },
             std::bind_front(&Parts::receiver_for, this),
             [this](const Lane& lane) {
               reliable.on_retired(lane);
               lanes.remove(lane);
             }}),
      outbound({runtime, deliveries, outbox, targets, polls, settlement, lanes,
                Pairing{[this](SequenceId id) { return inbound.find(id); },
                        [this](store::Inbound record) { inbound.open(std::move(record)); }}}) {}

Parts::~Parts() {
  runtime.scheduler.clear();
  runtime.batcher.clear();
}

void Parts::configure(Settings settings) {
  runtime.configure(std::move(settings));
  targets.configure();
}

Receiver& Parts::receiver_for(const Lane& lane, const Delivery& delivery) {
  const EndpointSettings& settings = lane.endpoint().settings();
  if (lane.record().kind == store::LaneKind::callbacks) {
    const OutboundSequence* offered = outbound.find(lane.record().reply_sequence);
    if (offered != nullptr && offered->takes_replies()) return reliable;
    return plain;
  }
  if (settings.publishes) return box;
  const Operation* operation = lane.endpoint().operation_for(delivery.message()->action);
  const Send send = operation != nullptr ? operation->send.value_or(settings.send) : settings.send;
  if (send == Send::reliable) return reliable;
  return plain;
}

}  // namespace rmproxy::core
