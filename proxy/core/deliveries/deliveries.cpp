#include "proxy/core/deliveries/deliveries.h"

#include <algorithm>

#include "base/log.h"
#include "proxy/core/deliveries/story.h"
#include "store/checksum.h"

namespace rmproxy::core {
namespace {

constexpr std::size_t max_bytes_in_memory = 32 << 20;
constexpr std::size_t bytes_beside_a_body = 2048;  // Its records, and the headers it came with.
// Lanes and their sequences cannot go to disk, so bodies make way for them, up to a point.
constexpr std::size_t bytes_for_a_lane = 1024;
constexpr std::size_t max_bytes_for_lanes = max_bytes_in_memory / 4 * 3;
constexpr std::size_t max_cause_size = 600;

std::size_t size_of(const MessagePtr& message) {
  return message ? message->head.size() + message->tail.size() : 0;
}

std::optional<store::Delivery> row_of(store::Reader& reader, std::optional<DeliveryId> id) {
  return id ? reader.delivery(*id) : std::nullopt;
}

}  // namespace

Delivery::Delivery(Deliveries& registry, Endpoint& endpoint, store::Progress&& progress,
                   store::Origin&& origin, bool stored)
    : store::Delivery{std::move(progress), std::move(origin)},
      registry_(registry),
      endpoint_(&endpoint),
      stored_(stored) {
  registry_.in_memory_.emplace(id(), this);
}

Delivery::~Delivery() {
  set_message(nullptr);
  registry_.in_memory_.erase(id());
}

Endpoint& Delivery::entrance() const {
  return origin.source.empty() ? *endpoint_ : registry_.runtime_.endpoint(origin.source);
}

void Delivery::set_message(MessagePtr message) {
  registry_.bytes_in_memory_ += size_of(message) - size_of(message_);
  message_ = std::move(message);
}

Outgoing Delivery::as_outgoing(const rm::Dialect& dialect) const {
  Outgoing outgoing = stored_message(dialect, message_);
  outgoing.message_id = message_id_of(*this);
  // A plain caller's key is unique only for that caller, whom the receiver may not tell apart.
  outgoing.is_reply = origin.kind == Kind::reply;
  outgoing.marks = {.keeps_callers_key = origin.inbound != SequenceId{},
                    .redeliveries = progress.redeliveries,
                    .trail = origin.source.empty() ? std::string() : origin.trail};
  if (origin.kind == Kind::reply) {
    outgoing.to = {origin.reply_address, origin.reply_parameters};
    outgoing.headers = "";  // They were a response's.
  }
  return outgoing;
}

void Delivery::save(std::vector<store::Write>& writes) {
  progress.checksum = store::checksum_of(*this);
  if (std::exchange(stored_, true)) {
    writes.emplace_back(progress);
    return;
  }
  writes.emplace_back(std::make_shared<const store::Delivery>(*this));
  if (!origin.key.empty()) registry_.new_keys_.erase(origin.key);
  if (!origin.twin_key.empty()) registry_.new_keys_.erase(origin.twin_key);
  if (!origin.correlation.empty()) registry_.new_correlations_.erase(origin.correlation);
}

DeliveryPtr Deliveries::create(Endpoint& endpoint, store::Origin&& origin,
                               store::Message&& message) {
  const auto id = runtime_.ids.next();
  message.id = origin.message = store::MessageId{id};
  origin.accepted_at = runtime_.now();
  origin.size = message.head.size() + message.tail.size();
  MessagePtr stored = std::make_shared<const store::Message>(std::move(message));
  runtime_.batcher.write(stored);
  return enter(DeliveryId{id}, endpoint, std::move(origin), std::move(stored));
}

DeliveryPtr Deliveries::copy(const Delivery& original, store::Origin&& origin) {
  return enter(runtime_.ids.next<DeliveryId>(), original.endpoint(), std::move(origin),
               original.message());
}

DeliveryPtr Deliveries::enter(DeliveryId id, Endpoint& endpoint, store::Origin&& origin,
                              MessagePtr message) {
  origin.endpoint = endpoint.name();
  origin.secret = runtime_.ids.delivery_secret();
  store::Progress progress{.id = id, .changed_at = origin.accepted_at};

  auto delivery =
      std::make_shared<Delivery>(*this, endpoint, std::move(progress), std::move(origin), false);
  delivery->set_message(std::move(message));
  touch(*delivery);
  ++endpoint.counts[static_cast<std::size_t>(State::queued)];
  for (const std::string* key : {&delivery->origin.key, &delivery->origin.twin_key}) {
    if (!key->empty()) new_keys_[*key] = delivery.get();
  }
  if (!delivery->origin.correlation.empty()) {
    new_correlations_[delivery->origin.correlation] = delivery.get();
  }
  return delivery;
}

void Deliveries::transfer(Delivery& delivery, Endpoint& endpoint, std::string correlation) {
  const auto state = static_cast<std::size_t>(delivery.state());
  --delivery.endpoint_->counts[state];
  ++endpoint.counts[state];
  delivery.endpoint_ = &endpoint;
  delivery.origin.endpoint = endpoint.name();
  if (std::exchange(delivery.stored_, false)) {
    runtime_.batcher.write(store::Erase<store::Progress>{delivery.id()});
  }
  new_correlations_.erase(delivery.origin.correlation);
  if (!correlation.empty()) new_correlations_[correlation] = &delivery;
  delivery.origin.correlation = std::move(correlation);
  touch(delivery);
}

DeliveryPtr Deliveries::adopt(store::Loaded loaded) {
  DeliveryPtr delivery = in_memory(loaded.delivery.progress.id);
  if (!delivery) {
    Endpoint& endpoint = runtime_.endpoint(loaded.delivery.origin.endpoint);
    delivery = std::make_shared<Delivery>(*this, endpoint, std::move(loaded.delivery.progress),
                                          std::move(loaded.delivery.origin), true);
    if (store::is_damaged(*delivery)) quarantine(*delivery);
    flag_if_copied(*delivery);
  }
  if (!delivery->message() && loaded.message && loaded.message->id == delivery->origin.message) {
    delivery->set_message(std::move(loaded.message));
  }
  return delivery;
}

void Deliveries::flag_if_copied(Delivery& delivery) const {
  if (!runtime_.ids.was_copied(delivery.id()) || is_final(delivery.state())) return;
  delivery.progress.redeliveries = std::max(delivery.progress.redeliveries, 1);
}

// It ends no other sequence: the sign is one partner's word, and each has a check of its own.
void Deliveries::note_going_back(Endpoint& endpoint, std::string_view sequence,
                                 std::string_view sign) {
  endpoint.note_error(runtime_.now(), sequence,
                      fmt::format("{}, so that sequence is ended; if the store was put back, what "
                                  "was accepted after it was copied is gone from it, and what "
                                  "waited in it is now flagged as a possible repeat",
                                  sign));
  if (!runtime_.ids.mark_loaded_as_copied()) return;
  for (const auto& [id, delivery] : in_memory_) flag_if_copied(*delivery);
}

// No field can be trusted, so the row is replaced by one that is safe to show and to discard. It
// keeps its body only if that is surely its own, and one that an operator could send again.
void Deliveries::quarantine(Delivery& delivery) {
  const auto [progress, origin] = static_cast<store::Delivery&>(delivery);
  const bool keeps_body =
      origin.kind == Kind::one_way &&
      static_cast<std::int64_t>(origin.message) == static_cast<std::int64_t>(progress.id);
  const bool is_counted = static_cast<std::size_t>(progress.state) < store::state_count;
  delivery.progress = {.id = progress.id,
                       .state = is_counted ? progress.state : State::discarded,
                       .queue = progress.queue,
                       .position = progress.position,
                       .attempts = 1,
                       .redeliveries = 1};
  delivery.origin = {.message = keeps_body ? origin.message : store::MessageId{},
                     .endpoint = origin.endpoint,
                     .caller = origin.caller,
                     .accepted_at = runtime_.now(),
                     .size = origin.size,
                     .secret = runtime_.ids.delivery_secret()};
  runtime_.batcher.write(store::Erase<store::Progress>{progress.id});
  delivery.stored_ = false;
  set_aside(delivery, State::dead, "its stored record is damaged");
}

DeliveryPtr Deliveries::in_memory(DeliveryId id) const {
  const auto found = in_memory_.find(id);
  return found == in_memory_.end() ? nullptr : found->second->shared_from_this();
}

bool Deliveries::has_any_in_memory(const Endpoint& endpoint) const {
  return std::ranges::any_of(
      in_memory_, [&](const auto& entry) { return entry.second->endpoint_ == &endpoint; });
}

void Deliveries::with(DeliveryId id, Need need, std::function<void(DeliveryPtr)> use) {
  if (DeliveryPtr found = in_memory(id); found && (need == Need::record || found->message())) {
    use(std::move(found));
    return;
  }
  runtime_.batcher.read(
      [id, need](store::Reader& reader) -> std::optional<store::Loaded> {
        std::optional<store::Delivery> row = reader.delivery(id);
        if (!row) return std::nullopt;
        MessagePtr message = need == Need::message ? reader.message(row->origin.message) : nullptr;
        return store::Loaded{std::move(*row), std::move(message)};
      },
      [this, use = std::move(use)](std::optional<store::Loaded> loaded) {
        use(loaded ? adopt(std::move(*loaded)) : nullptr);
      });
}

void Deliveries::look_up(const Keys& keys, const std::string& correlation,
                         std::function<void(const Earlier&)> use) {
  using Row = std::optional<store::Delivery>;
  runtime_.batcher.read(
      [keys, correlation](store::Reader& reader) {
        const auto row = [&](auto with, const std::string& value) {
          return value.empty() ? Row() : row_of(reader, (reader.*with)(value));
        };
        using store::Reader;
        return std::array{row(&Reader::with_key, keys.own), row(&Reader::with_key, keys.bare),
                          row(&Reader::with_twin_key, keys.twin),
                          row(&Reader::with_correlation, correlation)};
      },
      [this, keys, correlation, use = std::move(use)](std::array<Row, 4> rows) {
        const auto newest = [this](const auto& unsaved, const std::string& value, Row& row) {
          const auto found = unsaved.find(value);
          if (found != unsaved.end()) return found->second->shared_from_this();
          return row ? adopt({std::move(*row)}) : nullptr;
        };
        use({newest(new_keys_, keys.own, rows[0]), newest(new_keys_, keys.bare, rows[1]),
             newest(new_keys_, keys.twin, rows[2]),
             newest(new_correlations_, correlation, rows[3])});
      });
}

void Deliveries::set_state(Delivery& delivery, State state, const Receipt& receipt) {
  store::StateCounts& counts = delivery.endpoint().counts;
  if (!is_final(delivery.state())) --counts[static_cast<std::size_t>(delivery.state())];
  if (!is_final(state)) ++counts[static_cast<std::size_t>(state)];
  delivery.progress.state = state;
  delivery.progress.changed_at = runtime_.now();
  touch(delivery);
  if (is_concluded(state) || state == State::awaiting_reply) {
    audit_->note_outcome(delivery, delivery.endpoint(), receipt);
  }
}

void Deliveries::place(Delivery& delivery, QueueId queue, std::int64_t position) {
  touch(delivery);  // First, as this keeps it alive when its lane lets go.
  before_move_(delivery, queue);
  delivery.progress.queue = queue;
  delivery.progress.position = position;
  delivery.progress.passed_over = delivery.is_suspect = false;
}

void Deliveries::settle(Delivery& delivery, State state, const Receipt& receipt) {
  set_state(delivery, state, receipt);
  const Instant now = delivery.progress.changed_at;
  place(delivery, state == State::discarded ? QueueId::discarded : QueueId::history,
        now.time_since_epoch().count());
  const bool arrived = state == State::delivered || state == State::replied;
  if (arrived && delivery.origin.kind != Kind::reply) {
    Endpoint& endpoint = delivery.endpoint();
    ++endpoint.totals.delivered;
    endpoint.last_headway = now;
    endpoint.latencies.add(now - delivery.origin.accepted_at);
  }
}

void Deliveries::set_aside(Delivery& delivery, State state, std::string cause) {
  note_setback(delivery, std::move(cause));
  set_state(delivery, state);
  place(delivery, QueueId::none, 0);
  log::warning({.endpoint = delivery.origin.endpoint, .message = to_string(delivery.id())},
               "kept for the operator: {}", delivery.progress.cause);
}

void Deliveries::begin_attempt(Delivery& delivery, State state) {
  set_state(delivery, state);
  ++delivery.progress.attempts;
  ++delivery.endpoint().totals.attempts;
}

void Deliveries::note_setback(Delivery& delivery, std::string cause) {
  store::Progress& progress = delivery.progress;
  cause = as_line(std::move(cause), max_cause_size);
  if (cause == progress.cause) return;
  progress.cause = std::move(cause);
  add_event(progress.story, runtime_.now(), progress.cause);
  touch(delivery);
}

// A request's fault is kept whole, as its reply.
void Deliveries::note_fault_detail(Delivery& delivery, const Answer& answer) {
  if (!answer.decoded || !answer.decoded->message.fault || delivery.is_request()) return;
  const std::string& detail = answer.decoded->message.fault->detail;
  const std::string cause = as_line(answer.outcome.cause, max_cause_size);
  if (detail.empty() || cause == delivery.progress.cause) return;
  add_detail(delivery.progress.story, runtime_.now(), detail);
  note_setback(delivery, answer.outcome.cause);
}

bool Deliveries::has_room() const {
  const std::size_t for_lanes = std::min(lanes_ * bytes_for_a_lane, max_bytes_for_lanes);
  return for_lanes + bytes_in_memory_ + in_memory_.size() * bytes_beside_a_body <
         max_bytes_in_memory;
}

}  // namespace rmproxy::core
