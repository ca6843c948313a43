#include "proxy/core/destination/inbound_sequence.h"

#include <algorithm>

#include "base/log.h"
#include "proxy/rm/partner_buffer.h"

namespace rmproxy::core {
namespace {

// A terminated sequence stays this long, to answer a TerminateSequence whose response was lost.
constexpr Duration afterlife{60'000};
// Sources resend after a second or two, whatever our policy says.
constexpr Duration longest_ack_delay{200};
// Better that a reply carries it: if CXF has lost the 202 for its request, an acknowledgement that
// comes alone leaves it unable to take the reply.
constexpr Duration longest_wait_for_a_reply{800};
// After an outage, a source that backs off may take as long again to fill a gap.
constexpr int timeouts_for_a_gap = 8;
// Some callers never acknowledge a reply. This is far more than any caller keeps open at once.
constexpr std::size_t max_unconfirmed_replies = 4096;
constexpr std::size_t replies_read_at_once = 32;

rm::Ranges up_to(rm::MessageNumber highest) {
  rm::Ranges numbers;
  numbers.add({1, highest});
  return numbers;
}

}  // namespace

InboundSequence::InboundSequence(InboundHome& home, store::Inbound record,
                                 const store::InboundProgress& progress)
    : Actor(home.runtime.scheduler),
      home_(home),
      endpoint_(home.runtime.endpoint(record.endpoint)),
      record_(std::move(record)),
      destination_(static_cast<rm::Destination::Phase>(progress.phase),
                   rm::Ranges::parse(progress.received).value_or(rm::Ranges{}),
                   progress.last_number),
      replies_numbered_(progress.replies_numbered),
      last_reply_number_(progress.last_reply_number),
      last_heard_(home.now()) {}

void InboundSequence::save(std::vector<store::Write>& writes) {
  if (removed_) {
    writes.emplace_back(store::Erase<store::Inbound>{id()});
    writes.emplace_back(store::Erase<store::InboundProgress>{id()});
    return;
  }
  writes.emplace_back(store::InboundProgress{.id = id(),
                                             .phase = static_cast<int>(destination_.phase()),
                                             .received = destination_.received().to_string(),
                                             .last_number = destination_.last(),
                                             .replies_numbered = replies_numbered_,
                                             .last_reply_number = last_reply_number_});
}

// The requests in a gap may have been answered, under the numbers that the next replies would get.
bool InboundSequence::holds_early_messages() const {
  const Policy& policy = endpoint_.policy();
  return (policy.in_order || reply_numbers_ == ReplyNumbers::unchecked) &&
         policy.delivery_assurance != Assurance::at_most_once;
}

void InboundSequence::suspect_forgetting() {
  may_have_forgotten_ = true;
  if (record_.role == store::InboundRole::requests && !record_.offered.empty() && !is_terminated())
    reply_numbers_ = ReplyNumbers::unchecked;
}

bool InboundSequence::covers_unsent_reply(const rm::Acknowledgement& ack) const {
  if (const OutboundSequence* offered = home_.outbound.find(record_.reply_sequence)) {
    return ack.ranges.highest() > offered->source()->progress().numbered;
  }
  // A request that waited in the store may have been answered anew since the start.
  const auto is_unsent = [&](const Numbered::value_type& reply) {
    return reply.second->progress.attempts == 0 && ack.ranges.contains(reply.first);
  };
  return replays() &&
         (ack.ranges.highest() > replies_numbered_ || std::ranges::any_of(unconfirmed_, is_unsent));
}

bool InboundSequence::has_forgotten_replies(const rm::Acknowledgement& ack) {
  if (reply_numbers_ == ReplyNumbers::unchecked) {
    reply_numbers_ = ReplyNumbers::sure;
    covers_unsent_reply(ack) ? on_replies_forgotten() : release_held();
  }
  return reply_numbers_ == ReplyNumbers::forgotten;
}

void InboundSequence::on_replies_forgotten() {
  if (std::exchange(reply_numbers_, ReplyNumbers::forgotten) == ReplyNumbers::forgotten) return;
  home_.deliveries.note_going_back(
      endpoint_, record_.identifier,
      "the store is older than the replies that a caller has received on its sequence");
  terminate_with_offer();
}

// Each gap lengthens every acknowledgement, so gaps are bounded even where nothing is held.
bool InboundSequence::can_hold(rm::MessageNumber number) const {
  const std::size_t limit = home_.runtime.settings.limits.max_held_messages;
  const rm::Ranges& received = destination_.received();
  return !destination_.is_early(number) ||
         (held_->size() < limit &&
          (received.list().size() <= limit || received.contains(number - 1)));
}

void InboundSequence::pin(bool pinned) {
  pinned_ = pinned;
  hear();
  wake();
}

void InboundSequence::deliver_to(const Endpoint& listener) {
  if (record_.lane != QueueId::none) return;
  record_.lane = home_.lanes.open_for_sequence(listener, record_.caller).id();
  home_.runtime.batcher.write(std::make_shared<const store::Inbound>(record_));
}

void InboundSequence::accept(const rm::SequenceHeader& header, Delivery* delivery) {
  const bool is_early = destination_.is_early(header.number);
  if (!is_early) {
    gap_since_ = never;
    reply_numbers_ = ReplyNumbers::sure;  // Its caller goes on from where the store stands.
  }
  destination_.record(header);
  home_.runtime.batcher.touch(*this);
  if (delivery != nullptr) {
    if (is_early && holds_early_messages()) {
      home_.deliveries.set_state(*delivery, State::held);
      if (!home_.deliveries.has_room()) delivery->set_message(nullptr);
    } else {
      home_.lanes.find(record_.lane)->append(*delivery);
    }
    restore(delivery->shared_from_this());
  }
  release_held();
}

void InboundSequence::restore(const DeliveryPtr& delivery) {
  const store::Origin& origin = delivery->origin;
  if (delivery->state() == State::held) {
    held_.edit().emplace(origin.inbound_number, delivery);
    if (may_have_forgotten_) wake();
  }
  if (origin.kind != Kind::one_way && origin.reply_address.empty()) {
    // A reply is newer than its request, which an operator may have sent again.
    calls_.set(origin.inbound_number, std::max(delivery->id(), call(origin.inbound_number)));
  }
}

void InboundSequence::restore(const store::OpenCall& call) {
  if (is_terminated()) {
    if (call.reply_number != 0) released_on_disk_.edit().push_back(call.id);
    return;
  }
  calls_.set(call.number, call.id);
  if (call.reply_number != 0) unconfirmed_on_disk_.set(call.reply_number, call.number);
}

void InboundSequence::release_held() {
  const bool is_complete = destination_.is_complete();
  if (held_->empty() && !is_complete) return;
  Lane* lane = home_.lanes.find(record_.lane);
  const bool frees_all = is_complete || !holds_early_messages();
  while (!held_->empty() &&
         (frees_all || held_->begin()->first <= destination_.received().contiguous())) {
    const DeliveryPtr delivery = std::move(held_.edit().extract(held_->begin()).mapped());
    if (delivery->state() == State::held) lane->append(*delivery);
  }
  if (!is_complete) return;
  if (lane != nullptr) lane->end_sequence();
  if (OutboundSequence* offered = home_.outbound.find(record_.reply_sequence)) offered->wake();
}

void InboundSequence::end_if_gap_lasts() {
  if (!may_have_forgotten_ || held_->empty()) return;
  gap_since_ = std::min(gap_since_, home_.now());
  const Duration timeout = endpoint_.policy().inbound_timeout();
  if (home_.now() < gap_since_ + timeout) return wake_by(gap_since_ + timeout);
  if (const Instant end = gap_since_ + timeout * timeouts_for_a_gap; home_.now() < end) {
    endpoint_.note_error(home_.now(), record_.identifier,
                         fmt::format("message {} has long been missing, and others wait behind it; "
                                     "close the sequence to let them go on",
                                     destination_.received().contiguous() + 1));
    return wake_by(end);
  }
  endpoint_.note_error(
      home_.now(), record_.identifier,
      fmt::format("message {} never came, so its sequence is ended and the {} behind it go on; if "
                  "the store was put back, it has lost what it accepted after it was copied",
                  destination_.received().contiguous() + 1, held_->size()));
  terminate();
}

void InboundSequence::close() {
  destination_.close();
  home_.runtime.batcher.touch(*this);
  release_held();
}

void InboundSequence::terminate() {
  if (is_terminated()) return;
  destination_.terminate();
  home_.runtime.batcher.touch(*this);
  release_held();
  release_replies(up_to(rm::max_message_number));
  calls_ = {};
  home_.on_terminated(*this);
  hear();
  wake();
}

void InboundSequence::terminate_with_offer() {
  terminate();
  if (OutboundSequence* offered = home_.outbound.find(record_.reply_sequence)) offered->terminate();
}

rm::Acknowledgement InboundSequence::acknowledgement() const {
  rm::Acknowledgement ack{.identifier = record_.identifier,
                          .ranges = destination_.received(),
                          .final = destination_.phase() != rm::Destination::Phase::open};
  if (record_.role == store::InboundRole::requests) {
    const std::size_t limit = home_.runtime.settings.limits.max_held_messages;
    const bool is_full =
        home_.runtime.disk_is_low || endpoint_.backlog() >= endpoint_.settings().max_backlog;
    // Only what comes past a gap takes room, and any less would pass for a queue like WCF's.
    const std::size_t open =
        held_->empty() ? rm::largest_buffer : limit - std::min(limit, held_->size());
    const std::size_t room = is_full ? 0 : open;
    ack.buffer_remaining = std::min<std::size_t>(room, rm::largest_buffer);
  }
  return ack;
}

void InboundSequence::acknowledge(ExchangeId exchange, const rm::Dialect& dialect, bool at_once) {
  if (record_.acks_address.empty()) {
    acknowledge_on_response(exchange, dialect);
    return;
  }
  home_.outbox.respond(exchange, receipt());
  acknowledge_at_address(at_once);
}

void InboundSequence::acknowledge_one_way(ExchangeId exchange, const rm::Dialect& dialect,
                                          bool at_once) {
  if (soap::kind_of(record_.acks_address) != soap::AddressKind::mailbox) {
    acknowledge(exchange, dialect, at_once);
    return;
  }
  acknowledge_on_response(exchange, dialect);
  acknowledge_at_address(at_once);
}

void InboundSequence::acknowledge_on_response(ExchangeId exchange, const rm::Dialect& dialect) {
  rm::Content content{.body = rm::HeadersOnly{}};
  content.acknowledgements.push_back(acknowledgement());
  Outgoing message = control_message(dialect, std::move(content));
  message.to = {record_.acks_address, record_.acks_parameters};
  home_.outbox.respond(exchange, std::move(message));
}

void InboundSequence::acknowledge_at_address(bool at_once) {
  const bool replies_follow = record_.reply_sequence != SequenceId{};
  const Duration delay = std::min(endpoint_.policy().acknowledgement_interval / 2,
                                  replies_follow ? longest_wait_for_a_reply : longest_ack_delay);
  acknowledgement_due_ =
      std::min(acknowledgement_due_, home_.now() + (at_once ? Duration(0) : delay));
  wake();
}

void InboundSequence::on_acknowledgement_carried_to(const soap::EndpointReference& to) {
  if (to.address == record_.acks_address && to.parameter_headers == record_.acks_parameters) {
    acknowledgement_due_ = never;
  }
}

// One that is lost needs no repeat: the source will ask again.
void InboundSequence::send_acknowledgement() {
  acknowledgement_due_ = never;
  acknowledgement_in_flight_ = true;
  Outgoing message = control_message(
      dialect_of(record_), {.acknowledgements = {acknowledgement()}, .body = rm::HeadersOnly{}});
  message.message_id = home_.runtime.ids.random_urn();
  message.to.parameter_headers = record_.acks_parameters;
  if (record_.role != store::InboundRole::offered_replies)
    message.to.address = record_.acks_address;
  if (message.dialect.addressing == AddressingVersion::v2005_08) {
    message.reply_to = soap::none_address;
  }
  message.headers = record_.http_headers;
  message.context = record_.context;
  home_.outbox.send(endpoint_, record_.caller,
                    {.message = std::move(message),
                     .on_answer = [this, self = share(this)](const Answer& answer) {
                       acknowledgement_in_flight_ = false;
                       if (!answer.outcome.is_taken()) {
                         log::warning(
                             {.endpoint = record_.endpoint, .sequence = record_.identifier},
                             "an acknowledgement was not delivered: {}", answer.outcome.cause);
                       }
                       wake();
                     }});
}

void InboundSequence::keep_for_replay(Delivery& reply) {
  if (!replays()) {
    home_.deliveries.settle(reply, State::delivered);
    return;
  }
  reply.progress.outbound_number = ++replies_numbered_;
  home_.runtime.batcher.touch(*this);
  home_.deliveries.set_state(reply, State::unconfirmed);
  calls_.set(reply.origin.inbound_number, reply.id());
  if (home_.deliveries.has_room()) {
    unconfirmed_.emplace(replies_numbered_, reply.shared_from_this());
  } else {
    unconfirmed_on_disk_.set(replies_numbered_, reply.origin.inbound_number);
  }
  if (unconfirmed_.size() + unconfirmed_on_disk_.size() <= max_unconfirmed_replies) return;
  const auto on_disk = unconfirmed_on_disk_.entries();
  release_replies(
      up_to(std::min(unconfirmed_.empty() ? replies_numbered_ : unconfirmed_.begin()->first,
                     on_disk.empty() ? replies_numbered_ : on_disk.front().number)));
}

bool InboundSequence::on_replies_acknowledged(const rm::Acknowledgement& ack) {
  if (ack.ranges.highest() > replies_numbered_) return false;
  hear();
  release_replies(ack.ranges);
  return true;
}

void InboundSequence::release_replies(const rm::Ranges& numbers) {
  for (auto next = unconfirmed_.begin();
       next != unconfirmed_.end() && next->first <= numbers.highest();) {
    const auto reply = next++;
    if (numbers.contains(reply->first)) release_reply(*unconfirmed_.extract(reply).mapped());
  }
  std::vector<rm::MessageNumber> released;
  for (const auto& [number, request] : unconfirmed_on_disk_.entries()) {
    if (number > numbers.highest()) break;
    if (request == 0 || !numbers.contains(number)) continue;
    released.push_back(number);
    released_on_disk_.edit().push_back(call(request));
    calls_.erase(request);
    wake();
  }
  for (const rm::MessageNumber number : released) unconfirmed_on_disk_.erase(number);
}

void InboundSequence::release_reply(Delivery& reply) {
  calls_.erase(reply.origin.inbound_number);
  if (reply.state() == State::unconfirmed) {
    if (reply.progress.attempts > 0) {
      home_.deliveries.settle(reply, State::delivered);
    } else {
      home_.deliveries.set_aside(reply, State::dead, "its caller never came back for this reply");
    }
  }
}

void InboundSequence::read_released_replies() {
  if (released_on_disk_->empty() || is_reading_ || home_.runtime.stopping) return;
  PageIns& page_ins = *home_.page_ins;
  if (!page_ins.has_room()) return page_ins.wait(*this, home_.now());
  page_ins.on_begun();
  is_reading_ = true;
  for (std::size_t left = replies_read_at_once; left > 0 && !released_on_disk_->empty(); --left) {
    const DeliveryId id = released_on_disk_->back();
    released_on_disk_.edit().pop_back();
    home_.deliveries.with(id, Deliveries::Need::record,
                          [self = share(this)](const DeliveryPtr& reply) {
                            if (reply) self->release_reply(*reply);
                          });
  }
  if (released_on_disk_->empty()) released_on_disk_.clear();
  // Reads end in the order in which they were asked for.
  home_.runtime.batcher.read([](store::Reader&) { return true; },
                             [this, self = share(this), &page_ins](bool) {
                               is_reading_ = false;
                               page_ins.on_ended();
                               wake();
                             });
}

rm::SequenceHeader InboundSequence::last_reply() {
  if (last_reply_number_ == 0) {
    last_reply_number_ = ++replies_numbered_;
    home_.runtime.batcher.touch(*this);
  }
  return {record_.offered, last_reply_number_, true};
}

void InboundSequence::advance() {
  if (removed_) return;
  const Instant now = home_.now();
  if (!acknowledgement_in_flight_ && !home_.runtime.stopping) {
    if (now >= acknowledgement_due_) send_acknowledgement();
    wake_by(acknowledgement_due_);
  }
  read_released_replies();
  if (!endpoint_.is_configured()) return;
  end_if_gap_lasts();
  if (pinned_) return;
  const auto is_awaited = [&](const auto& call) {
    const DeliveryPtr request = home_.deliveries.in_memory(call.value);
    return request && request->is_awaited;
  };
  const Duration timeout = endpoint_.policy().inbound_timeout();
  if (now >= last_heard_ + timeout && std::ranges::any_of(calls_.entries(), is_awaited)) hear();
  const Instant end = is_terminated() ? last_heard_ + std::min(timeout, afterlife)
                                      : std::min(last_heard_ + timeout, record_.expires_at);
  if (now < end) {
    wake_by(end);
    return;
  }
  if (!is_terminated() && record_.role == store::InboundRole::requests) {
    log::info({.endpoint = record_.endpoint, .sequence = record_.identifier}, "sequence {}",
              now >= record_.expires_at ? "expired" : "timed out");
  }
  terminate();
  if (is_reading_ || !released_on_disk_->empty()) return;  // Without it, no start would find them.
  removed_ = true;
  home_.runtime.batcher.touch(*this);
  home_.remove(*this);
}

}  // namespace rmproxy::core
