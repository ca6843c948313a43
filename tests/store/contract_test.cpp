#include "tests/store/contract.h"

#include <gmock/gmock.h>

#include "store/columns.h"
#include "tests/store/memory_database.h"
#include "tests/store/samples.h"

namespace rmproxy::store::testing {
namespace {

using ::testing::ElementsAre;

// Gives each field a value of its own, and one that a careless store would change.
template <typename Record>
Record filled(std::int64_t id) {
  Record record;
  std::int64_t next = 0;
  for_each_column(record, [&]<typename Field>(const char* name, Field& field) {
    ++next;
    if constexpr (std::is_same_v<Field, std::string>) {
      field = std::string(name) + " 'é\"\\ %s ?1\n";
    } else if constexpr (std::is_same_v<Field, Instant>) {
      field = never - Duration(next);
    } else if constexpr (sizeof(Field) == sizeof(std::int64_t)) {
      field = static_cast<Field>(next == 1 ? id : std::numeric_limits<std::int64_t>::max() - next);
    } else {
      field = static_cast<Field>(std::is_enum_v<Field> ? 1 : next);
    }
  });
  return record;
}

template <typename Record>
std::string spelt(const Record& record) {
  std::string text;
  for_each_column(record, [&]<typename Field>(const char* name, const Field& field) {
    text += std::string(name) + "=";
    if constexpr (std::is_same_v<Field, std::string>) {
      text += field;
    } else if constexpr (std::is_same_v<Field, Instant>) {
      text += std::to_string(field.time_since_epoch().count());
    } else {
      text += std::to_string(static_cast<std::int64_t>(field));
    }
    text += "; ";
  });
  return text;
}

std::vector<std::int64_t> ids_of(const std::vector<Delivery>& deliveries) {
  std::vector<std::int64_t> ids;
  ids.reserve(deliveries.size());
  for (const Delivery& row : deliveries) ids.push_back(static_cast<std::int64_t>(row.progress.id));
  return ids;
}

TEST_P(Contract, KeepsEveryFieldOfEveryRecord) {
  const auto delivery = filled<Delivery>(1);
  commit({shared(delivery), filled<Lane>(2), shared(filled<Inbound>(3)), filled<InboundProgress>(3),
          shared(filled<Outbound>(4)), filled<OutboundProgress>(4), shared(filled<Poll>(5)),
          Fact{"a fact", "its value"}});

  const Snapshot snapshot = reopen();
  EXPECT_EQ(spelt(database->delivery(DeliveryId{1}).value()), spelt(delivery));
  EXPECT_EQ(spelt(snapshot.lanes.at(0)), spelt(filled<Lane>(2)));
  EXPECT_EQ(spelt(snapshot.inbound.at(0).first), spelt(filled<Inbound>(3)));
  EXPECT_EQ(spelt(snapshot.inbound.at(0).second), spelt(filled<InboundProgress>(3)));
  EXPECT_EQ(spelt(snapshot.outbound.at(0).first), spelt(filled<Outbound>(4)));
  EXPECT_EQ(spelt(snapshot.outbound.at(0).second), spelt(filled<OutboundProgress>(4)));
  EXPECT_EQ(spelt(snapshot.polls.at(0)), spelt(filled<Poll>(5)));
  EXPECT_EQ(snapshot.facts.at("a fact"), "its value");
}

TEST_P(Contract, KeepsTheLastVersionOfASecurityRecordUntilItIsErased) {
  const SecurityRecord renewed{"sequence 7", "orders", "new key", never};
  commit({SecurityRecord{"sequence 7", "orders", "old key"}, SecurityRecord{"used", "orders"}});
  commit({SecurityRecord{"brief", "orders"}, Erase<SecurityRecord>{"brief"},
          Erase<SecurityRecord>{"sequence 7"}, renewed, renewed, Erase<SecurityRecord>{"used"}});

  const Snapshot snapshot = reopen();
  ASSERT_EQ(snapshot.security.size(), 1U);
  EXPECT_EQ(spelt(snapshot.security[0]), spelt(renewed));
}

TEST_P(Contract, KeepsAMessageByteForByte) {
  std::string every_byte;
  for (int byte = 0; byte < 256; ++byte) every_byte += static_cast<char>(byte);
  const std::string latin_header = "X-Name:Andr\xE9\n";  // HTTP headers need not be UTF-8.
  commit({shared(Message{MessageId{1}, 11, "multipart/related", Bytes(every_byte), Bytes(),
                         "action", "relates", latin_header, 500})});

  reopen();
  const auto message = database->message(MessageId{1});
  ASSERT_NE(message, nullptr);
  EXPECT_EQ(message->head.view(), every_byte);
  EXPECT_TRUE(message->tail.empty());
  EXPECT_EQ(std::tie(message->format, message->content_type, message->action, message->relates_to,
                     message->http_headers, message->http_status),
            std::tuple(11, "multipart/related", "action", "relates", latin_header, 500));
  EXPECT_EQ(database->message(MessageId{2}), nullptr);
}

TEST_P(Contract, RejectsABatchFromAnEarlierOwner) {
  const Epoch earlier = epoch;
  reopen();
  EXPECT_GT(epoch, earlier);
  EXPECT_EQ(database->commit(earlier, {message_of(1)}).outcome, Commit::Outcome::rejected);
  EXPECT_EQ(database->message(MessageId{1}), nullptr);
}

TEST_P(Contract, AppliesTheWritesOfABatchInOrder) {
  Progress sent = delivery_of(1, 1, State::sending).progress;
  commit({shared(delivery_of(1)), sent, Placement{DeliveryId{1}, QueueId::outcomes},
          shared(delivery_of(2)), Erase<Progress>{DeliveryId{2}}, shared(delivery_of(3)),
          Erase<Progress>{DeliveryId{3}}, shared(delivery_of(3, 7)), Fact{"name", "old"},
          Fact{"name", "new"}});

  EXPECT_EQ(reopen().facts.at("name"), "new");
  sent.queue = QueueId::outcomes;
  EXPECT_EQ(spelt(database->delivery(DeliveryId{1}).value()),
            spelt(Delivery{sent, delivery_of(1).origin}));
  EXPECT_FALSE(database->delivery(DeliveryId{2}));
  EXPECT_EQ(database->delivery(DeliveryId{3}).value().progress.queue, QueueId{7});
}

TEST_P(Contract, IgnoresChangesToWhatIsNotThere) {
  commit({delivery_of(1).progress, Placement{DeliveryId{1}, QueueId::history},
          Erase<Message>{MessageId{1}}, Erase<Lane>{QueueId{1}}, Erase<Fact>{"none"}});
  EXPECT_FALSE(database->delivery(DeliveryId{1}));
}

TEST_P(Contract, ErasesEachKindOfRecord) {
  commit({message_of(1), filled<Lane>(2), shared(filled<Inbound>(3)), shared(filled<Outbound>(4)),
          shared(filled<Poll>(5)), Fact{"gone", "soon"}});
  commit({Erase<Message>{MessageId{1}}, Erase<Lane>{QueueId{2}}, Erase<Inbound>{SequenceId{3}},
          Erase<Outbound>{SequenceId{4}}, Erase<Poll>{PollId{5}}, Erase<Fact>{"gone"}});

  const Snapshot snapshot = reopen();
  EXPECT_EQ(database->message(MessageId{1}), nullptr);
  EXPECT_TRUE(snapshot.lanes.empty() && snapshot.inbound.empty() && snapshot.outbound.empty() &&
              snapshot.polls.empty() && !snapshot.facts.contains("gone"));
}

TEST_P(Contract, GivesASequenceWithNoProgressAFreshOne) {
  commit({shared(filled<Inbound>(3)), shared(filled<Outbound>(4))});
  const Snapshot snapshot = reopen();
  EXPECT_EQ(snapshot.inbound.at(0).second.received, "");
  EXPECT_EQ(snapshot.outbound.at(0).second.numbered, 0U);
}

TEST_P(Contract, ReadsASpanOfAQueueInOrderOfPosition) {
  Delivery moved_back = delivery_of(1);
  moved_back.progress.position = 9;
  commit({shared(moved_back), shared(delivery_of(2)), shared(delivery_of(3, 2)),
          shared(delivery_of(4)), shared(delivery_of(5))});

  const QueueId queue{1};
  EXPECT_THAT(ids_of(database->deliveries({.queue = queue, .limit = 9})), ElementsAre(2, 4, 5, 1));
  EXPECT_THAT(ids_of(database->deliveries({.queue = queue, .limit = 2})), ElementsAre(2, 4));
  EXPECT_THAT(ids_of(database->deliveries({queue, 2, 5, 9})), ElementsAre(4, 5));
  const std::vector<RetentionRow> rows = database->retention_rows({queue, 5, 9, 9});
  ASSERT_EQ(rows.size(), 1U);
  EXPECT_EQ(std::tie(rows[0].id, rows[0].message, rows[0].position, rows[0].size),
            std::tuple(DeliveryId{1}, MessageId{1}, 9, 10U));
}

TEST_P(Contract, FindsTheNewestDeliveryWithAKeyOrACorrelation) {
  std::vector<Write> writes;
  for (const std::int64_t id : {1, 2, 3}) {
    Delivery delivery = delivery_of(id);
    if (id < 3) delivery.origin.key = "key";
    if (id == 1) delivery.origin.twin_key = "twin";
    if (id == 1) delivery.origin.correlation = "order 7";
    writes.push_back(shared(delivery));
  }
  commit(writes);

  EXPECT_EQ(database->with_key("key"), DeliveryId{2});
  EXPECT_EQ(database->with_twin_key("twin"), DeliveryId{1});
  EXPECT_EQ(database->with_correlation("order 7"), DeliveryId{1});
  EXPECT_FALSE(database->with_key("KEY") || database->with_key("") ||
               database->with_correlation(""));
}

TEST_P(Contract, LoadsWhatIsUnderWayAndOnlyCountsABacklog) {
  Delivery open_request = delivery_of(6);
  open_request.origin.kind = Kind::request;
  open_request.origin.inbound = SequenceId{9};
  open_request.origin.inbound_number = 3;
  std::vector<Write> writes = {shared(delivery_of(1, 1, State::sending)),
                               shared(delivery_of(2, 1, State::unacknowledged)),
                               shared(delivery_of(3, 0, State::held)),
                               shared(delivery_of(4, 0, State::unconfirmed)),
                               shared(delivery_of(5, -1, State::replied)),
                               shared(open_request),
                               shared(delivery_of(7))};
  for (std::int64_t id = 1; id <= 7; ++id) writes.emplace_back(message_of(id));
  commit(writes);

  const Snapshot snapshot = reopen();
  std::vector<std::pair<std::int64_t, bool>> under_way;
  under_way.reserve(snapshot.under_way.size());
  for (const auto& [delivery, message] : snapshot.under_way) {
    under_way.emplace_back(static_cast<std::int64_t>(delivery.progress.id), message != nullptr);
  }
  EXPECT_EQ(under_way, (decltype(under_way){{1, true}, {2, true}, {3, false}}));
  ASSERT_EQ(snapshot.calls.size(), 2U);
  EXPECT_EQ(snapshot.calls[0].id, DeliveryId{4});
  EXPECT_EQ(std::tie(snapshot.calls[1].inbound, snapshot.calls[1].number, snapshot.calls[1].id),
            std::tuple(SequenceId{9}, 3U, DeliveryId{6}));
  EXPECT_EQ(snapshot.counts.at("orders")[static_cast<std::size_t>(State::queued)], 2U);
  const QueueTotals& lane = snapshot.queues.at(QueueId{1});
  EXPECT_EQ(std::tie(lane.count, lane.size, lane.last_position), std::tuple(4U, 40U, 7));
  EXPECT_EQ(snapshot.queues.at(QueueId::history).count, 1U);
}

class MemoryBackend final : public Backend {
  Database* open() override { return &database_; }
  MemoryDatabase database_;
};

INSTANTIATE_TEST_SUITE_P(Memory, Contract, ::testing::Values(make_backend<MemoryBackend>));

}  // namespace
}  // namespace rmproxy::store::testing
