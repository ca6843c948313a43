// One fixture for each of the lower layers. Each builds the parts of its layer and of those below.
#pragma once

#include <gtest/gtest.h>

#include <random>

#include "proxy/core/deliveries/history.h"
#include "proxy/core/destination/replies.h"
#include "proxy/core/source/plain_receiver.h"
#include "proxy/core/source/reliable_receiver.h"
#include "tests/store/memory_database.h"

namespace rmproxy::core {

using namespace std::chrono_literals;

struct FakeShell final : Shell {
  Instant now() override { return time; }
  void fill_random(std::span<char> bytes) override {
    for (char& byte : bytes) byte = static_cast<char>(random());
  }
  void respond(ExchangeId exchange, Outgoing&& response) override {
    EXPECT_TRUE(responses.emplace(exchange, std::move(response)).second) << "a second response";
  }
  void watch(ExchangeId /*exchange*/) override {}
  void transmit(TransmissionId id, TransmissionPtr transmission) override {
    ids.push_back(id);
    callers.push_back(transmission->caller);
    sent.push_back(std::move(transmission->message));
  }

  Instant time{std::chrono::years(55)};
  std::minstd_rand random;
  std::map<ExchangeId, Outgoing> responses;
  std::vector<TransmissionId> ids;   // Of `sent`.
  std::vector<std::string> callers;  // Likewise.
  std::vector<Outgoing> sent;
};

using Texts = std::vector<std::string>;

inline store::Message message_with(const std::string& action) {
  return message_of(soap::make_payload(soap::Version::v1_1, "<a/>"), action);
}

inline bool says(const Outgoing& outgoing, std::string_view words) {
  return outgoing.message && outgoing.message->tail.view().find(words) != std::string_view::npos;
}

inline Answer answer_of(Outcome::Kind kind) {
  return {.outcome = {.kind = kind, .cause = "as scripted"}, .is_empty = true};
}

inline Answer reply_of(const std::string& body) {
  return {.is_reply = true,
          .decoded = Decoded{{.payload = soap::make_payload(soap::Version::v1_1, body)}},
          .passed = {.status = 200}};
}

struct RuntimeLayer : testing::Test {
  void SetUp() override { configure(); }
  void TearDown() override {
    runtime.scheduler.clear();
    runtime.batcher.clear();
  }
  virtual void configure() { runtime.configure(settings); }

  std::shared_ptr<EndpointSettings> add_endpoint(const std::string& name) {
    auto added = std::make_shared<EndpointSettings>();
    added->name = name;
    added->target = std::make_shared<const Url>(*Url::parse("http://" + name + ".test/"));
    settings.endpoints.push_back(added);
    return added;
  }

  void run() { runtime.scheduler.run(shell.time); }
  // Until nothing is left to write.
  void commit() {
    for (run(); runtime.batcher.pending() > 0; run()) {
      ASSERT_EQ(perform(database, runtime.batcher.seal()).outcome,
                store::Commit::Outcome::committed);
      runtime.batcher.committed();
    }
  }
  void pass(Duration time) {
    shell.time += time;
    commit();
  }

  FakeShell shell;
  store::MemoryDatabase database;
  Runtime runtime{shell, database.load()};
  Settings settings;
  std::shared_ptr<EndpointSettings> orders = add_endpoint("orders");
  Endpoint& endpoint = runtime.endpoint("orders");
};

struct DeliveriesLayer : RuntimeLayer {
  virtual void before_move(const Delivery& /*delivery*/) {}

  DeliveryPtr create(const std::string& action, store::Origin origin = {}) {
    origin.caller_format = static_cast<int>(soap::Version::v1_1);
    return deliveries.create(endpoint, std::move(origin), message_with(action));
  }
  State stored_state(DeliveryId id) const {
    return database.all_deliveries().at(id).progress.state;
  }

  Deliveries deliveries{runtime, [this](const Delivery& delivery, QueueId to) {
                          before_move(delivery);
                          history->on_move(delivery, to);
                        }};
  std::vector<DeliveryId> overdue;
  std::shared_ptr<History> history =
      std::make_shared<History>(runtime, deliveries, [this](Delivery& request) {
        overdue.push_back(request.id());
        deliveries.set_aside(request, State::in_doubt, "overdue");
      });
};

struct EgressLayer : DeliveriesLayer {
  void configure() override {
    DeliveriesLayer::configure();
    targets.configure();
  }

  void answer(std::size_t sent, Answer given) {
    outbox.on_answer(shell.ids.at(sent), std::move(given));
    commit();
  }
  // Of the stored messages that have left.
  Texts actions_sent() const {
    Texts actions;
    for (const Outgoing& outgoing : shell.sent) {
      if (outgoing.message) actions.push_back(outgoing.message->action);
    }
    return actions;
  }

  ResponseQueues queues{runtime,
                        {[](const auto&) { return false; }, [](const auto&, const auto&) {}}};
  Outbox outbox{runtime, queues};
  Targets targets{runtime, outbox};
  Polls polls{runtime, outbox};
};

struct SourceLayer : EgressLayer {
  void before_move(const Delivery& delivery) override {
    if (Lane* lane = lanes.find(delivery.progress.queue)) lane->release(delivery);
  }
  virtual void tell_caller(Delivery& /*request*/, std::optional<store::Message>&& /*reply*/) {}
  virtual Receiver& receiver_for(const Lane& lane) {
    if (lane.endpoint().settings().send == Send::reliable) return reliable;
    return plain;
  }

  DeliveryPtr enqueue(const std::string& action, store::Origin origin = {}) {
    DeliveryPtr delivery = create(action, std::move(origin));
    lanes.lane_for(*delivery).append(*delivery);
    return delivery;
  }

  Settlement settlement{
      runtime,
      deliveries,
      {[this](QueueId id) { return lanes.find(id); },
       [this](SequenceId id) { return outbound.find(id); },
       [this](Delivery& request, auto reply) { tell_caller(request, std::move(reply)); }}};
  LaneOrder order{runtime.scheduler, [this](QueueId id) { lanes.wake(id); }};
  Lanes lanes{
      {runtime, deliveries, targets, settlement, order,
       [this](QueueId id) { return lanes.find(id); },
       [this](const Lane& lane, const Delivery&) -> Receiver& { return receiver_for(lane); },
       [this](const Lane& lane) { lanes.remove(lane); }}};
  OutboundSequences outbound{{runtime, deliveries, outbox, targets, polls, settlement, lanes,
                              Pairing{[](SequenceId) { return nullptr; }}}};
  PlainReceiver plain{runtime, deliveries, outbox, polls, settlement};
  ReliableReceiver reliable{runtime, settlement, outbound};
};

struct DestinationLayer : SourceLayer {
  void tell_caller(Delivery& request, std::optional<store::Message>&& reply) override {
    replies.tell_caller(request, std::move(reply));
  }

  InboundSequences inbound{{runtime, deliveries, outbox, lanes, outbound}};
  Waiters waiters{{runtime, deliveries, *history, outbox, settlement, lanes, inbound}};
  Replies replies{runtime, deliveries, lanes, outbound, inbound, waiters};
};

}  // namespace rmproxy::core
