// What the store keeps. Field names are column names and enumerators' numbers are stored, so a
// change here needs a migration in sql/schema.h.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/bytes.h"
#include "base/time.h"

namespace rmproxy::store {

class BodyFile;

// All ids come from one counter that never goes back. Zero means none.
enum class MessageId : std::int64_t {};
enum class DeliveryId : std::int64_t {};
enum class SequenceId : std::int64_t {};
enum class PollId : std::int64_t {};
enum class ConversationId : std::int64_t {};
enum class AuditBlockId : std::int64_t {};

// A lane's id, or one of the places where deliveries rest outside any lane.
enum class QueueId : std::int64_t {
  none = 0,
  history = -1,    // Settled, with their bodies; by time of settlement.
  outcomes = -2,   // Settled, for as long as a key or ticket may ask; likewise.
  discarded = -3,  // Until the discard can no longer be undone; likewise.
  awaiting = -4,   // Waiting for an asynchronous reply; by deadline.
};

// A body, stored once however many deliveries point to it.
struct Message {
  MessageId id{};
  int format = 0;
  std::string content_type;
  Bytes head;
  Bytes tail;
  std::string action;
  std::string relates_to;
  std::string http_headers;
  int http_status = 0;             // Of a reply.
  std::shared_ptr<BodyFile> file;  // Holds head and tail, if they are large.
};

// States from 10 up are rare, and have an index of their own.
enum class State {
  queued = 0,
  sending = 1,         // On its way over a plain hop; after a crash it is in doubt.
  unacknowledged = 2,  // Numbered on an outbound sequence.
  awaiting_reply = 3,
  unconfirmed = 4,  // A reply that is kept for replay until its caller acknowledges it.
  delivered = 5,
  replied = 6,
  withdrawn = 7,
  discarded = 8,
  held = 10,  // Past a gap.
  in_doubt = 11,
  dead = 12,
  unmatched = 13,  // A reply to nothing that we know, or a publication that nobody takes.
  waiting = 14,    // For the message that starts its conversation.
  expired = 15,    // Not sent in time, and so never sent.
};
inline constexpr std::size_t state_count = 16;

enum class Kind { one_way = 0, request = 1, reply = 2 };

// The part of a delivery that changes.
struct Progress {
  DeliveryId id{};
  State state = State::queued;
  QueueId queue{};
  std::int64_t position = 0;
  Instant changed_at{};
  int attempts = 0;
  int redeliveries = 0;  // How often it was sent again while in doubt.
  int doubts = 0;        // Those of them that the target caused.
  SequenceId outbound{};
  std::uint64_t outbound_number = 0;
  DeliveryId reply{};
  bool kept = false;  // Its outcome outlives the history.
  // A later message of its lane may have arrived, so it can no longer be sent in order.
  bool passed_over = false;
  std::string cause;
  std::string story;  // A line for each setback: the time in milliseconds, a space, the text.
  std::uint64_t checksum = 0;  // Of the whole delivery.
};

// The part of a delivery that is fixed when it is accepted or, if it is published, routed.
struct Origin {
  MessageId message{};
  Kind kind = Kind::one_way;
  std::string endpoint;
  std::string caller;
  Instant accepted_at{};
  std::uint64_t size = 0;
  std::string secret;  // Makes its MessageID and its ticket unguessable.
  SequenceId inbound{};
  std::uint64_t inbound_number = 0;
  SequenceId reply_sequence{};  // The outbound sequence that its caller offered for the reply.
  std::string caller_message_id;
  int caller_format = 0;
  int caller_addressing = 0;
  std::string reply_address;  // Of a reply: where it goes.
  std::string reply_parameters;
  std::string fault_address;
  std::string fault_parameters;
  bool withdrawable = false;  // Nobody could learn its outcome once its caller has gone.
  std::string key;            // What a repeat of it is known by.
  std::string twin_key;       // What one under other credentials is known by.
  std::string digest;         // Of its content, if it has a caller's key.
  std::string correlation;
  std::string source;  // Of one that was routed to a subscriber: the endpoint that published it.
  std::string trail;
  bool shared = false;  // Other deliveries point to its message too.
};

struct Delivery {
  Progress progress;
  Origin origin;
};

// Moves a resting delivery without reading it.
struct Placement {
  DeliveryId id{};
  QueueId queue{};
};

enum class LaneKind {
  sequence = 0,   // The messages of one inbound sequence.
  one_way = 1,    // A plain caller's one-way messages.
  calls = 2,      // A plain caller's requests, in no order.
  callbacks = 3,  // Replies on their way to a caller's address, in no order.
};

struct Lane {
  QueueId id{};
  LaneKind kind = LaneKind::sequence;
  std::string endpoint;
  std::string caller;
  std::string address;          // Of callbacks; else the session that its caller names.
  SequenceId reply_sequence{};  // The offered sequence that callbacks travel on.
  std::string cookies;          // Set for its sequence's caller, who could not be told.
  std::int64_t ended_at = 0;    // The id counter when its sequence ended.
};

enum class InboundRole {
  requests = 0,         // A caller made it.
  partner_replies = 1,  // The target made it, for its replies.
  offered_replies = 2,  // We offered it to the target.
};

struct Inbound {
  SequenceId id{};
  std::string identifier;
  InboundRole role = InboundRole::requests;
  std::string endpoint;
  std::string caller;
  int rm_version = 0;
  int soap_version = 0;
  int addressing = 0;
  QueueId lane{};
  std::string acks_address;
  std::string acks_parameters;
  std::string offered;          // The identifier of the sequence that carries its replies.
  SequenceId reply_sequence{};  // Set if they are sent to an address rather than replayed.
  std::string http_headers;     // For acknowledgements to the target.
  Instant created_at{};
  Instant expires_at = never;
  bool needs_tls = false;  // It was made with UsesSequenceSSL.
  std::string context;     // The security context that it belongs to, if any.
};

// Apart from Inbound, so that a commit touches few pages however many sequences it advances.
struct InboundProgress {
  SequenceId id{};
  int phase = 0;
  std::string received;
  std::uint64_t last_number = 0;
  std::uint64_t replies_numbered = 0;
  std::uint64_t last_reply_number = 0;
};

struct Outbound {
  SequenceId id{};
  std::string identifier;
  std::string endpoint;
  std::string caller;
  std::string scope;  // Which messages may share it.
  int rm_version = 0;
  int soap_version = 0;
  int addressing = 0;
  std::string address;  // Set if a caller offered it; else it goes to the endpoint's target.
  std::string parameters;
  std::string acks_to;
  std::string reply_to;
  SequenceId paired{};            // The inbound sequence in the other direction.
  int after_gap = 0;              // What the partner says that it does then.
  std::uint32_t buffer_size = 0;  // Of the partner's queue of acknowledged messages, once known.
  std::string http_headers;
  std::string cookies;
  Instant created_at{};
  Instant retire_at = never;
  // Of a session. The times are positions in the lanes.
  bool is_spent = false;       // It has carried all that it was made for.
  bool is_broken = false;      // It ends for some other reason than idleness.
  bool inherits_loss = false;  // No call has yet been told that the one before it was lost.
  std::int64_t loss_told_at = 0;
  std::int64_t loss_told_to_call_at = 0;
  std::string context;  // Of one that a caller offered: as in the paired sequence.
};

struct OutboundProgress {
  SequenceId id{};
  int phase = 0;
  std::uint64_t numbered = 0;
  std::uint64_t first_hole = 0;
  std::uint64_t requests = 0;
};

// A response queue of ours at a target, which we poll.
struct Poll {
  PollId id{};
  std::string endpoint;
  std::string caller;
  std::string address;
  int soap_version = 0;
  int addressing = 0;
  std::string http_headers;
};

// Values of a correlation set whose following messages go to one subscriber.
struct Conversation {
  ConversationId id{};
  std::string endpoint;
  std::string correlation;
  std::uint64_t messages = 0;
  Instant started_at{};
  Instant expires_at{};
};

// What the channel must not forget of WS-Security: a context with its keys, or a used signature.
struct SecurityRecord {
  std::string id;  // Unique across all endpoints, and under 2 KiB, for PostgreSQL's index.
  std::string endpoint;
  std::string value;  // May hold keys, so it is never shown.
  Instant expires_at{};
};

// What one batch adds to the audit trail. See audit/entries.h.
struct AuditBlock {
  AuditBlockId id{};
  Instant begun_at{};
  DeliveryId lowest{};  // Of the messages that it tells of.
  DeliveryId highest{};
  std::string entries;
};

// A named value, such as the id counter or the fact that an endpoint is paused.
struct Fact {
  std::string id;
  std::string value;
};

}  // namespace rmproxy::store
