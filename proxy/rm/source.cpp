// A source's life, and what it sends when. What it hears is in source_answers.cpp.
#include "proxy/rm/source.h"

#include <algorithm>

namespace rmproxy::rm {
namespace {

using Kind = Source::Step::Kind;

constexpr Duration slow_reply{200};
constexpr unsigned max_copies_in_flight = 3;
constexpr unsigned max_farewells = 4;  // Tries at a close or terminate that nothing hangs on.
constexpr unsigned max_doublings = 6;
constexpr std::size_t size_that_all_take = 32 << 10;
constexpr Duration longest_wait_for_first_ack{500};
constexpr Duration slowest_look_at_buffer{1000};

Duration transfer_time(std::size_t size) { return std::chrono::seconds(size >> 20); }

}  // namespace

Source::Source(const Options& options, const Progress& progress, Instant now,
               std::uint32_t buffer_size)
    : options_(options),
      phase_(progress.phase),
      numbered_(progress.numbered),
      buffer_(buffer_size),
      largest_taken_(size_that_all_take),
      last_sent_(now),
      last_progress_(now) {
  if (progress.first_hole != 0) holes_.emplace(progress.first_hole, false);
  if (phase_ >= Phase::closing) control_due_ = now;
}

void Source::check_numbering(Instant now) {
  numbering_ = Numbering::unchecked;
  if (phase_ == Phase::open) control_due_ = now;
}

// The answer to a message that is sent again may yet tell, but replies do not wait for that.
Instant Source::check_deadline() const {
  const bool may_end = options_.is_offered || !has_unacknowledged();
  return numbering_ == Numbering::unchecked && may_end ? check_ends_ : never;
}

bool Source::can_take() const {
  if (numbering_ != Numbering::sure) return false;
  if (phase_ != Phase::open || outstanding_.size() >= options_.window) return false;
  if (first_ack_due_ != never || (buffer_.is_being_measured() && has_buffered())) return false;
  std::size_t on_their_way = 0;
  std::size_t unacknowledged = 0;
  for (const auto& [number, message] : outstanding_) {
    // Should it prove too large, the partner would drop all that it had acknowledged behind it.
    if (buffer_.is_watched() && !message.acknowledged && message.size > largest_taken_)
      return false;
    on_their_way += message.fills_window() ? 1 : 0;
    unacknowledged += message.acknowledged ? 0 : 1;
  }
  return on_their_way < send_window_ && (!buffer_remaining_ || unacknowledged < *buffer_remaining_);
}

void Source::want_room(Instant now) {
  const bool is_held_up = std::ranges::any_of(outstanding_, [](const auto& entry) {
    return entry.second.awaits_reply && entry.second.in_flight > 0 && !entry.second.acknowledged;
  });
  if (is_held_up && phase_ == Phase::open) control_due_ = std::min(control_due_, now + slow_reply);
}

MessageNumber Source::take(bool awaits_reply, std::size_t size, Instant now) {
  if (!has_unacknowledged()) last_progress_ = now;
  // Where acknowledgements go to an address, a burst could overflow a buffer before its first
  // report.
  if (numbered_ == 0 && options_.watches_buffer && !options_.acks_on_response) {
    first_ack_due_ = now + longest_wait_for_first_ack;
  }
  outstanding_[++numbered_] = {.awaits_reply = awaits_reply, .size = size};
  return numbered_;
}

void Source::restore(MessageNumber number, bool awaits_reply, std::size_t size) {
  outstanding_[number] = {
      .awaits_reply = awaits_reply, .size = size, .may_have_arrived = true, .response_lost = true};
}

bool Source::may_have_arrived(MessageNumber number) const {
  const auto found = outstanding_.find(number);
  return found == outstanding_.end() || found->second.may_have_arrived ||
         found->second.in_flight > 0;
}

bool Source::earlier_copy_may_have_arrived(MessageNumber number) const {
  const auto found = outstanding_.find(number);
  return found == outstanding_.end() || found->second.may_have_arrived ||
         found->second.in_flight > 1;
}

void Source::give_up(MessageNumber number, bool was_refused) {
  const auto found = outstanding_.find(number);
  if (found == outstanding_.end()) return;
  if (!found->second.acknowledged) {
    holes_.emplace(
        number, was_refused ? !earlier_copy_may_have_arrived(number) : !may_have_arrived(number));
    retire();
  }
  outstanding_.erase(found);
}

void Source::forbid_resending(MessageNumber number) {
  const auto found = outstanding_.find(number);
  if (found != outstanding_.end()) found->second.is_too_late = true;
}

void Source::retire() { enter(Phase::draining); }

void Source::abandon() {
  if (!std::exchange(abandoned_, true) && phase_ == Phase::closing) control_due_ = Instant::min();
  enter(Phase::closing);
}

void Source::cut_off() {
  enter(Phase::ended);
  for (auto& [number, message] : outstanding_) {
    if (message.in_flight == 0) continue;
    message.may_have_arrived = message.response_lost = true;
    message.was_turned_away = false;
  }
  judge_the_rest();
}

void Source::resend_now() {
  backoff_.reset();
  for (auto& [number, message] : outstanding_) {
    if (message.in_flight == 0) message.due = Instant::min();
  }
  if (control_due_ != never) control_due_ = Instant::min();
}

void Source::resend_now(MessageNumber number) {
  const auto found = outstanding_.find(number);
  if (found != outstanding_.end() && found->second.in_flight == 0)
    found->second.due = Instant::min();
}

void Source::enter(Phase phase) {
  if (phase <= phase_) return;
  phase_ = phase;
  if (phase == Phase::draining) return;
  control_tries_ = 0;
  control_due_ = Instant::min();
  // RM 1.0 closes with an empty message, which takes a number.
  if (phase == Phase::closing && options_.version == Version::v1_0) ++numbered_;
}

Duration Source::resend_interval(unsigned timeouts) const {
  const unsigned doublings = options_.exponential_backoff ? std::min(timeouts, max_doublings) : 0;
  return options_.acknowledgement_interval +
         options_.base_retransmission_interval * (std::int64_t{1} << doublings);
}

void Source::on_sent(const Step& step, Instant now) {
  last_sent_ = now;
  const auto found = outstanding_.find(step.number);
  if (step.kind != Kind::message || found == outstanding_.end()) return;
  Outstanding& message = found->second;
  message.sent_at = now;
  message.due = now + resend_interval(message.timeouts) + transfer_time(message.size);
}

// A message that was acknowledged above a gap stays: many partners hold it in memory only, and
// drop it if the gap is never filled.
void Source::release_acknowledged() {
  for (auto message = outstanding_.begin(); message != outstanding_.end();) {
    if (!message->second.acknowledged || is_past_hole(message->first)) return;
    if (!message->second.awaits_reply && !buffer_.has_left(message->first)) return;
    message =
        message->second.awaits_reply ? std::next(message) : conclude(message, Fate::acknowledged);
  }
}

Source::Fate Source::fate_of(MessageNumber number, const Outstanding& message,
                             bool past_gap) const {
  if (!message.acknowledged) {
    return message.may_have_arrived && !message.was_turned_away && !final_ ? Fate::in_doubt
                                                                           : Fate::not_received;
  }
  // A promise to keep it is good only for a sequence that is closed, and not lost.
  if (past_gap && (options_.after_gap != AfterGap::keeps || (buffer_.is_watched() && !final_))) {
    return Fate::in_doubt;
  }
  if (message.awaits_reply) {
    return message.response_lost ? Fate::reply_lost : Fate::acknowledged_after_loss;
  }
  return past_gap || buffer_.has_left(number) ? Fate::acknowledged : Fate::in_doubt;
}

void Source::judge_the_rest() {
  const auto sure_hole =
      std::ranges::find_if(holes_, [&](const auto& hole) { return hole.second || final_; });
  MessageNumber sure_gap = sure_hole == holes_.end() ? max_message_number : sure_hole->first;
  bool past_gap = false;
  for (auto found = outstanding_.begin(); found != outstanding_.end();) {
    const auto& [number, message] = *found;
    past_gap = past_gap || !message.acknowledged || is_past_hole(number);
    const bool is_discarded =
        options_.after_gap == AfterGap::discards_the_rest && number > sure_gap;
    const Fate fate = is_discarded ? Fate::not_received : fate_of(number, message, past_gap);
    if (fate == Fate::not_received) sure_gap = std::min(sure_gap, number);
    found = conclude(found, fate);
  }
}

Source::Messages::iterator Source::conclude(Messages::iterator message, Fate fate) {
  verdicts_.push_back({message->first, fate});
  return outstanding_.erase(message);
}

bool Source::has_buffered() const {
  return buffer_.is_watched() && std::ranges::any_of(outstanding_, [&](const auto& entry) {
           const auto& [number, message] = entry;
           return message.acknowledged && !message.awaits_reply && !buffer_.has_left(number) &&
                  number <= acknowledged_.contiguous();
         });
}

Instant Source::next_look_at_buffer(Instant now) {
  return probes_.retry_at(now,
                          std::min(options_.base_retransmission_interval, slowest_look_at_buffer));
}

bool Source::has_unacknowledged() const {
  return std::ranges::any_of(outstanding_,
                             [](const auto& entry) { return !entry.second.acknowledged; });
}

bool Source::has_message_in_flight() const {
  return std::ranges::any_of(outstanding_,
                             [](const auto& entry) { return entry.second.in_flight > 0; });
}

bool Source::sends(MessageNumber number) const {
  return phase_ <= Phase::closing && !abandoned_ && !final_ && !is_past_hole(number);
}

// When the sequence has been of no use, or has made no progress, for too long.
Instant Source::idle_deadline() const {
  const Instant limit = last_progress_ + options_.inactivity_timeout;
  if (outstanding_.empty()) return phase_ == Phase::open ? std::max(limit, needed_until_) : never;
  const bool watched = phase_ <= Phase::closing && !abandoned_ && !unreachable_;
  return watched && has_unacknowledged() && !has_buffered() ? limit : never;
}

void Source::end_after_draining() {
  // In RM 1.0 a sequence with a gap cannot end well, but its LastMessage can fill one at its end.
  if (options_.version == Version::v1_0 && first_hole() == numbered_ && !holes_.empty() &&
      holes_.begin()->second) {
    holes_.clear();
    --numbered_;
  }
  holes_.empty() ? enter(Phase::closing) : abandon();
}

void Source::check_timers(Instant now) {
  if (now >= first_ack_due_) first_ack_due_ = never;
  if (now >= check_deadline()) numbering_ = Numbering::unanswered;
  if (now >= options_.retire_at) retire();
  if (now >= idle_deadline()) outstanding_.empty() ? retire() : abandon();

  if (phase_ == Phase::draining && (outstanding_.empty() || !sends(outstanding_.begin()->first))) {
    end_after_draining();
  }
  const bool is_farewell = phase_ == Phase::closing || phase_ == Phase::terminating;
  if (is_farewell && outstanding_.empty() && !control_in_flight_ &&
      control_tries_ >= max_farewells) {
    enter(phase_ == Phase::closing ? Phase::terminating : Phase::ended);
  }
  // An exchange that is still open may yet bring a reply, or show that nothing arrived.
  if ((phase_ == Phase::ended || (phase_ == Phase::terminating && final_)) &&
      !has_message_in_flight()) {
    judge_the_rest();
  }
}

std::optional<Source::Step> Source::next(Instant now, const Permit& may_go) {
  // The partner cannot be blamed for a message that has been waiting for its turn.
  if (std::exchange(held_back_at_, {}) && !outstanding_.empty() &&
      outstanding_.begin()->second.transmissions == 0) {
    last_progress_ = now;
  }
  check_timers(now);
  if (std::optional<Step> step = next_message(now, may_go)) return step;
  return next_control(now, may_go);
}

bool Source::is_permitted(const Permit& may_go, bool is_new_message, Instant now) {
  if (!may_go || may_go(is_new_message)) return true;
  held_back_at_ = now;
  return false;
}

Instant Source::unless_held_back(Instant due) const {
  return held_back_at_ && due <= *held_back_at_ ? never : due;
}

std::optional<Source::Step> Source::next_message(Instant now, const Permit& may_go) {
  std::size_t ahead = 0;  // Lower numbers that fill the send window.
  for (auto& [number, message] : outstanding_) {
    if (!sends(number)) break;
    const bool is_due =
        message.needs_sending() && message.due <= now && message.in_flight < max_copies_in_flight;
    const bool timed_out =
        is_due && !message.acknowledged && (message.answered || message.in_flight > 0);
    if (timed_out) send_window_ = 1;
    if (is_due && (message.acknowledged || ahead < send_window_)) {
      if (message.is_too_late && !message.acknowledged) {
        abandon();
        break;
      }
      if (!is_permitted(may_go, message.transmissions == 0 && !message.may_have_arrived, now))
        break;
      message.timeouts += timed_out ? 1 : 0;
      message.answered = false;
      message.sent_early = ahead > 0;
      message.due = never;
      ++message.transmissions;
      ++message.in_flight;
      return Step{Kind::message, number};
    }
    ahead += message.fills_window() ? 1 : 0;
  }
  return std::nullopt;
}

Instant Source::control_deadline() const {
  if (control_in_flight_ || phase_ == Phase::ended) return never;
  if (phase_ == Phase::terminating && final_ && has_message_in_flight()) return never;
  if (phase_ >= Phase::closing) return control_due_;
  return std::min(control_due_, last_sent_ + options_.inactivity_timeout / 3);  // A keep-alive.
}

std::optional<Source::Step> Source::next_control(Instant now, const Permit& may_go) {
  if (now < control_deadline() || !is_permitted(may_go, false, now)) return std::nullopt;
  control_in_flight_ = true;
  control_due_ = never;
  ++control_tries_;
  if (phase_ < Phase::closing) return Step{Kind::ack_request};
  if (phase_ == Phase::terminating) return Step{Kind::terminate, numbered_};
  if (options_.version == Version::v1_1) return Step{Kind::close, numbered_};
  return abandoned_ ? Step{Kind::ack_request} : Step{Kind::last_message, numbered_};
}

// Until the sequence is terminated, a number that is no hole leaves only by being acknowledged.
Ranges Source::ever_acknowledged() const {
  Ranges known = acknowledged_;
  if (phase_ > Phase::closing) return known;
  const bool has_last_message = phase_ == Phase::closing && options_.version == Version::v1_0;
  const MessageNumber end = holes_.empty() ? numbered_ + (has_last_message ? 0 : 1) : first_hole();
  MessageNumber next = 1;
  for (const auto& [number, message] : outstanding_) {
    if (number >= end) break;
    if (number > next) known.add({next, number - 1});
    next = number + 1;
  }
  if (next < end) known.add({next, end - 1});
  return known;
}

Instant Source::next_resend() const {
  Instant earliest = never;
  std::size_t ahead = 0;
  for (const auto& [number, message] : outstanding_) {
    if (!sends(number)) break;
    if (message.needs_sending() && message.in_flight < max_copies_in_flight &&
        (message.acknowledged || ahead < send_window_)) {
      earliest = std::min(earliest, unless_held_back(message.due));
    }
    ahead += message.fills_window() ? 1 : 0;
  }
  return earliest;
}

Instant Source::deadline() const {
  const Instant retirement = phase_ == Phase::open ? options_.retire_at : never;
  return std::min({next_resend(), unless_held_back(control_deadline()), idle_deadline(), retirement,
                   first_ack_due_, check_deadline()});
}

Content content_of(const Source::Step& step, const std::string& identifier) {
  switch (step.kind) {
    case Kind::close:
      return {.body = CloseSequence{identifier, step.number}};
    case Kind::last_message:
      return {.sequence = SequenceHeader{identifier, step.number, true}, .body = LastMessage{}};
    case Kind::terminate:
      return {.body = TerminateSequence{identifier, step.number}};
    default:
      return {.ack_requests = {identifier}, .body = HeadersOnly{}};
  }
}

}  // namespace rmproxy::rm
