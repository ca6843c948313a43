// The store's one interface: atomic batches of writes, and a few bounded reads.
//
// Promise: when commit() reports success, every write is on disk and synced.
// Failure: after any other report the database must be opened anew and read back.
// Threads: one at a time; Writer gives it a thread of its own.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "store/records.h"

namespace rmproxy::store {

template <typename Record>
struct Erase {
  decltype(Record::id) id;
};

// A record is inserted, or replaces the one with its id; a Progress or a Placement updates its
// Delivery.
using Write =
    std::variant<std::shared_ptr<const Message>, std::shared_ptr<const Delivery>, Progress,
                 Placement, InboundProgress, OutboundProgress, Lane, std::shared_ptr<const Inbound>,
                 std::shared_ptr<const Outbound>, std::shared_ptr<const Poll>, Fact, Erase<Message>,
                 Erase<Progress>, Erase<Lane>, Erase<Inbound>, Erase<InboundProgress>,
                 Erase<Outbound>, Erase<OutboundProgress>, Erase<Poll>, Erase<Fact>,
                 std::shared_ptr<const Conversation>, Erase<Conversation>, SecurityRecord,
                 Erase<SecurityRecord>, AuditBlock>;

// Counts the times that the store was opened. A batch from an earlier owner is rejected.
enum class Epoch : std::int64_t {};

struct Commit {
  enum class Outcome { committed, rejected, unknown };
  Outcome outcome = Outcome::committed;
  std::string cause;
};

// A read or a load failed; the text says why.
struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A delivery with its message, which is null if that is damaged or no longer kept.
struct Loaded {
  Delivery delivery;
  std::shared_ptr<const Message> message;
};

// Stands for an endpoint where its name would take too much memory. Two may have the same.
enum class EndpointTag : std::uint32_t {};
inline EndpointTag tag_of(std::string_view endpoint) {
  return static_cast<EndpointTag>(std::hash<std::string_view>()(endpoint));
}

// What it takes to let a resting delivery go.
struct RetentionRow {
  DeliveryId id{};
  MessageId message{};
  std::int64_t position = 0;
  std::uint64_t size = 0;
  bool kept = false;
  Kind kind = Kind::one_way;
  bool shared = false;
  EndpointTag endpoint{};
};

struct Span {
  QueueId queue{};
  std::int64_t after = std::numeric_limits<std::int64_t>::min();
  std::int64_t up_to = std::numeric_limits<std::int64_t>::max();
  std::size_t limit = 1;
};

class Inspection;

class Reader {
 public:
  virtual ~Reader() = default;

  virtual std::optional<Delivery> delivery(DeliveryId id) = 0;
  virtual std::shared_ptr<const Message> message(MessageId id) = 0;
  virtual bool claims_body(const std::string& file) = 0;
  // The newest delivery that has this key, or this correlation.
  virtual std::optional<DeliveryId> with_key(const std::string& key) = 0;
  virtual std::optional<DeliveryId> with_twin_key(const std::string& key) = 0;
  virtual std::optional<DeliveryId> with_correlation(const std::string& correlation) = 0;
  // Each in order of position.
  virtual std::vector<Delivery> deliveries(const Span& span) = 0;
  virtual std::vector<RetentionRow> retention_rows(const Span& span) = 0;
  // Those that point to a shared message.
  virtual std::vector<Delivery> sharing(MessageId message) = 0;

  virtual Inspection& inspection() { throw Failure("this store cannot be inspected"); }
};

using StateCounts = std::array<std::uint64_t, state_count>;

struct QueueTotals {
  std::uint64_t count = 0;
  std::uint64_t size = 0;
  std::int64_t last_position = 0;
};

// An inbound sequence's request that is not on the wire, or its reply that is kept for replay.
struct OpenCall {
  SequenceId inbound{};
  std::uint64_t number = 0;
  DeliveryId id{};
  std::uint64_t reply_number = 0;  // Zero for a request.
};

// All that a proxy needs in memory to go on where it stopped. A backlog is only counted.
struct Snapshot {
  Epoch epoch{};
  std::map<std::string, std::string> facts;
  std::vector<Lane> lanes;
  std::vector<std::pair<Inbound, InboundProgress>> inbound;
  std::vector<std::pair<Outbound, OutboundProgress>> outbound;
  std::vector<Poll> polls;
  std::vector<Conversation> conversations;
  std::vector<SecurityRecord> security;  // In no order, and with those that have expired.
  // Oldest first: those that are sending, unacknowledged or waiting, with their messages; those
  // that are held, without.
  std::vector<Loaded> under_way;
  std::deque<OpenCall> calls;  // Oldest first. Only those whose reply goes on an HTTP response.
  std::map<std::string, StateCounts, std::less<>> counts;  // By endpoint.
  std::map<QueueId, QueueTotals> queues;
  std::map<EndpointTag, QueueTotals> history;

  // For an open request of an inbound sequence, or any that is under way. False for the latter.
  bool take_as_call(const Delivery& delivery) {
    const auto& [progress, origin] = delivery;
    const bool is_reply = progress.state == State::unconfirmed;
    if (!is_reply && progress.state != State::queued && progress.state != State::awaiting_reply) {
      return false;
    }
    if (is_reply || origin.reply_address.empty()) {
      calls.push_back({origin.inbound, origin.inbound_number, progress.id,
                       is_reply ? progress.outbound_number : 0});
    }
    return true;
  }
};

class Database : public Reader {
 public:
  // Takes ownership of the store, under a new epoch.
  virtual Snapshot load() = 0;
  virtual Commit commit(Epoch epoch, const std::vector<Write>& writes) = 0;
  // Gives some unused space back to the file system. Quick; call it now and then.
  virtual void shrink() = 0;
  // Lets an audit::Archive see all that was committed.
  virtual void flush_audit() {}
};

}  // namespace rmproxy::store
