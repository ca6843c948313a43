// What a source makes of its partner's answers, and of their absence.
#include <algorithm>

#include "proxy/rm/source.h"

namespace rmproxy::rm {
namespace {

constexpr unsigned max_empty_replays = 8;  // Some stacks never replay a reply.
constexpr unsigned max_ignored_checks = 3;
constexpr Duration wait_for_check{1000};

}  // namespace

void Source::hear(Instant now) {
  // An outage is not held against a partner that comes back knowing the sequence.
  if (std::exchange(unreachable_, false) && has_unacknowledged()) last_progress_ = now;
  backoff_.reset();
}

void Source::on_answered(const Step& step, bool had_acknowledgement, Instant now) {
  hear(now);
  if (step.kind != Step::Kind::message) {
    control_in_flight_ = false;
    control_answered(step.kind, had_acknowledgement, now);
    return;
  }
  acknowledges_messages_ = acknowledges_messages_ || had_acknowledgement;
  if (const auto found = outstanding_.find(step.number); found != outstanding_.end()) {
    message_answered(found, had_acknowledgement, now);
  }
}

void Source::message_answered(Messages::iterator found, bool had_acknowledgement, Instant now) {
  Outstanding& message = found->second;
  --message.in_flight;
  message.may_have_arrived = true;
  if (message.in_flight > 0) return;
  if (message.acknowledged) {
    if (message.awaits_reply) {
      request_answered_without_reply(found, had_acknowledgement, now);
    } else if (had_acknowledgement && options_.answers_after_dispatch &&
               buffer_.advance_to(std::min(found->first, acknowledged_.contiguous()))) {
      release_acknowledged();
    }
    return;
  }

  const Duration base = options_.base_retransmission_interval;
  if (had_acknowledgement && buffer_remaining_ == 0U) {
    message.due = message.replays.fail(now, base);
    return;
  }
  if (message.sent_early && options_.acks_on_response && ever_acknowledged_ && now < message.due) {
    drops_early_messages_ = true;
    send_window_ = 1;
    message.due = now;
    return;
  }

  message.answered = true;
  message.bare_answers += had_acknowledgement ? 0 : 1;
  // WCF drops a request with an empty 202 while too many of its replies are unacknowledged.
  const bool seems_dropped =
      !had_acknowledgement && ever_acknowledged_ && options_.acks_on_response;
  if (message.awaits_reply && (message.response_lost || seems_dropped)) {
    message.due = message.replays.fail(now, base);
  }
  if (phase_ >= Phase::closing) {
    // Its caller is waiting, and neither resends nor the close have brought a word about it.
    if (message.awaits_reply && message.bare_answers > max_empty_replays) abandon();
    return;
  }
  const bool window_is_stuck = outstanding_.size() >= options_.window;
  if (had_acknowledgement || (ever_acknowledged_ && options_.acks_on_response)) {
    control_due_ = std::min(control_due_, probes_.retry_at(now, base));
  } else if (message.transmissions > 1 || window_is_stuck || numbering_ == Numbering::unchecked) {
    control_due_ = now;
  } else if (buffer_.is_watched()) {
    control_due_ = std::min(control_due_, next_look_at_buffer(now));
  }
}

void Source::request_answered_without_reply(Messages::iterator found, bool had_acknowledgement,
                                            Instant now) {
  Outstanding& request = found->second;
  if (had_acknowledgement) {
    // An acknowledgement alone is how a partner says that there is no reply.
    conclude(found, request.response_lost ? Fate::acknowledged_after_loss : Fate::acknowledged);
  } else if (now - request.sent_at >= options_.acknowledgement_interval) {
    request.due = now;  // The partner held the request open, so it is still at work.
  } else if (request.replays.failures() >= max_empty_replays) {
    conclude(found, request.response_lost ? Fate::reply_lost : Fate::acknowledged_after_loss);
  } else {
    request.due = request.replays.fail(now, options_.base_retransmission_interval);
  }
}

void Source::control_answered(Step::Kind kind, bool had_acknowledgement, Instant now) {
  if (kind == Step::Kind::ack_request && phase_ < Phase::closing) {
    const bool all_answered = std::ranges::all_of(outstanding_, [](const auto& entry) {
      return entry.second.acknowledged || entry.second.answered;
    });
    if (!had_acknowledgement && options_.acks_on_response && has_unacknowledged() && all_answered) {
      ack_request_ignored(now);
    } else if (has_buffered()) {
      probes_.fail(now, options_.base_retransmission_interval);
      control_due_ = next_look_at_buffer(now);
    } else if (buffer_remaining_ == 0U || (has_unacknowledged() && all_answered)) {
      control_due_ = probes_.fail(now, options_.base_retransmission_interval);
    }
    if (numbering_ == Numbering::unchecked) check_ignored(now);
    return;
  }
  const bool is_current =
      kind == Step::Kind::terminate ? phase_ == Phase::terminating : phase_ == Phase::closing;
  if (!is_current || (kind == Step::Kind::ack_request && !abandoned_)) return;
  if (kind == Step::Kind::terminate) {
    enter(Phase::ended);
  } else if (abandoned_ || (kind == Step::Kind::last_message && options_.acks_on_response)) {
    enter(Phase::terminating);
  } else {
    control_due_ = now + resend_interval(0);  // The response may yet come to our address.
  }
}

// CXF ignores AckRequested, but acknowledges a resend. Stock gSOAP ignores both, and acknowledges
// only when the sequence ends.
void Source::ack_request_ignored(Instant now) {
  Outstanding& oldest = std::ranges::find_if(outstanding_, [](const auto& entry) {
                          return !entry.second.acknowledged;
                        })->second;
  if (oldest.bare_answers > 1 && !acknowledges_messages_) {
    enter(Phase::closing);
  } else if (oldest.bare_answers > 1) {
    oldest.due =
        std::min(oldest.due, oldest.replays.fail(now, options_.base_retransmission_interval));
  } else {
    oldest.due = now;
  }
}

// An acknowledgement that goes to an address may be late, or lost.
void Source::check_ignored(Instant now) {
  if (options_.acks_on_response) {
    check_ends_ = now;
  } else if (++ignored_checks_ < max_ignored_checks) {
    control_due_ = std::min(control_due_, now + wait_for_check);
  } else {
    check_ends_ = std::min(check_ends_, now + wait_for_check);
  }
}

void Source::on_confirmed(Step::Kind kind, bool had_acknowledgement, Instant now) {
  hear(now);
  if (kind == Step::Kind::terminate && phase_ == Phase::terminating) enter(Phase::ended);
  if (kind != Step::Kind::close || phase_ != Phase::closing) return;
  // Some stacks leave out Final, but a closed sequence takes nothing more all the same.
  final_ = final_ || had_acknowledgement;
  if (final_ || !has_unacknowledged()) enter(Phase::terminating);
}

void Source::on_failed(const Step& step, Failure failure, Instant now) {
  const Duration base = options_.base_retransmission_interval;
  const auto found =
      step.kind == Step::Kind::message ? outstanding_.find(step.number) : outstanding_.end();
  // Exchanges that fail together count as one failure.
  if (found == outstanding_.end() || found->second.sent_at > last_failure_ ||
      backoff_.failures() == 0) {
    backoff_.fail(now, base);
    last_failure_ = now;
  }
  const Instant retry_at = failure == Failure::denied ? now + base : backoff_.retry_at(now, base);
  unreachable_ = failure != Failure::silent;

  if (step.kind != Step::Kind::message) {
    control_in_flight_ = false;
    const bool is_check = numbering_ == Numbering::unchecked;
    if (is_check && failure != Failure::not_received && ++ignored_checks_ >= max_ignored_checks) {
      check_ends_ = now;
    }
    const bool matters = phase_ >= Phase::closing || buffer_remaining_ == 0U || is_check ||
                         has_unacknowledged() || has_buffered();
    if (matters) control_due_ = retry_at;
    return;
  }
  if (found == outstanding_.end()) return;
  Outstanding& message = found->second;
  if (failure == Failure::broken || failure == Failure::silent) {
    message.may_have_arrived = message.response_lost = true;
  } else {
    send_window_ = 1;
  }
  if (--message.in_flight == 0) message.due = retry_at;
}

bool Source::is_credible(const Acknowledgement& ack) {
  const bool is_within = ack.ranges.highest() <= numbered_;
  if (numbering_ == Numbering::unchecked || numbering_ == Numbering::unanswered) {
    numbering_ = is_within ? Numbering::sure : Numbering::behind;
    if (!is_within) on_lost();  // Even a close would name a wrong number.
  }
  return is_within;
}

bool Source::on_acknowledgement(const Acknowledgement& ack, Instant now) {
  if (!is_credible(ack)) return false;
  hear(now);
  ever_acknowledged_ = true;
  for (const Range& range : ack.ranges.list()) acknowledged_.add(range);
  first_ack_due_ = never;
  std::erase_if(holes_, [&](const auto& hole) { return ack.ranges.contains(hole.first); });
  if (options_.watches_buffer && buffer_.on_report(ack, now)) {
    last_progress_ = now;
    probes_.reset();
  }

  for (auto& [number, message] : outstanding_) {
    if (number > ack.ranges.highest()) break;
    if (message.acknowledged || !ack.ranges.contains(number)) continue;
    message.acknowledged = message.may_have_arrived = made_progress_ = true;
    largest_taken_ = std::max(largest_taken_, message.size);
    if (message.awaits_reply && message.answered) message.due = now;
    last_progress_ = now;
    probes_.reset();
    if (!drops_early_messages_) send_window_ = std::min(send_window_ + 1, options_.window);
  }
  for (const MessageNumber number : ack.nacks) on_nack(number, now);

  buffer_remaining_ = ack.buffer_remaining;
  if (phase_ < Phase::closing) {
    if (has_buffered()) {
      control_due_ = std::min(control_due_, next_look_at_buffer(now));
    } else if (buffer_remaining_ == 0U) {
      control_due_ =
          std::min(control_due_, probes_.retry_at(now, options_.base_retransmission_interval));
    } else if (!has_unacknowledged()) {
      control_due_ = never;
    }
  }
  if (ack.final) {
    final_ = true;
    enter(Phase::closing);
  }
  if (phase_ == Phase::closing && options_.version == Version::v1_0 &&
      ack.ranges.contiguous() == numbered_) {
    enter(Phase::terminating);
  }
  release_acknowledged();
  return true;
}

void Source::on_nack(MessageNumber number, Instant now) {
  const auto found = outstanding_.find(number);
  if (found == outstanding_.end() || found->second.acknowledged) return;
  Outstanding& message = found->second;
  // At once the first time; a partner that keeps asking must not make us spin.
  const bool first = message.replays.failures() == 0;
  const Instant later = message.replays.fail(now, options_.base_retransmission_interval);
  message.due = std::min(message.due, first ? now : later);
}

void Source::on_reply(MessageNumber number, Instant now) {
  hear(now);
  if (outstanding_.erase(number) == 0) return;
  acknowledged_.add(number);
  made_progress_ = true;
  last_progress_ = now;
  release_acknowledged();
}

void Source::on_turned_away(MessageNumber number) {
  const auto found = outstanding_.find(number);
  if (found == outstanding_.end()) return;
  found->second.was_turned_away = found->second.transmissions == 1 && !found->second.response_lost;
}

void Source::on_lost() { enter(Phase::ended); }

}  // namespace rmproxy::rm
