// All parts of the core, lowest layer first. Only the files beside this one may use it.
#pragma once

#include <memory>

#include "proxy/core/destination/replies.h"
#include "proxy/core/destination/tickets.h"
#include "proxy/core/ingress/incoming.h"
#include "proxy/core/pubsub/message_box.h"
#include "proxy/core/source/pauses.h"
#include "proxy/core/source/plain_receiver.h"
#include "proxy/core/source/reliable_receiver.h"

namespace rmproxy::core {

struct Parts {
  Parts(Shell& shell, const store::Snapshot& snapshot);
  Parts(const Parts&) = delete;
  Parts& operator=(const Parts&) = delete;
  ~Parts();

  void configure(Settings settings);
  Receiver& receiver_for(const Lane& lane, const Delivery& delivery);

  // Each of these outlives those below it, which may hold what it made.
  Runtime runtime;
  Deliveries deliveries;
  std::shared_ptr<History> history;
  ResponseQueues response_queues;
  Outbox outbox{runtime, response_queues};
  Targets targets{runtime, outbox};
  Polls polls{runtime, outbox};
  Settlement settlement;
  LaneOrder order;
  Lanes lanes;
  OutboundSequences outbound;
  std::shared_ptr<Pauses> pauses = std::make_shared<Pauses>(runtime, polls, lanes, outbound);
  PlainReceiver plain{runtime, deliveries, outbox, polls, settlement};
  ReliableReceiver reliable{runtime, settlement, outbound};
  InboundSequences inbound{{runtime, deliveries, outbox, lanes, outbound}};
  Waiters waiters{{runtime, deliveries, *history, outbox, settlement, lanes, inbound}};
  Replies replies{runtime, deliveries, lanes, outbound, inbound, waiters};
  Tickets tickets{runtime, deliveries, *history};
  MessageBox box{runtime, deliveries, settlement, lanes};
  Recipients recipients{runtime, deliveries, response_queues, outbox, settlement,
                        lanes,   outbound,   inbound,         waiters};
};

}  // namespace rmproxy::core
