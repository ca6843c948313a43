#include "proxy/core/egress/service.h"

#include <algorithm>

namespace rmproxy::core {
namespace {

// After so many, those that were refused take turns, however many lanes they are in.
constexpr unsigned refusals_of_an_outage = 16;
// An attempt to connect costs the target nothing, and callers may be waiting.
constexpr Duration slowest_reconnection{5000};
// With no answer for this long, one more message finds out whether only the others are stuck.
constexpr Duration shortest_stall{5000};
constexpr int latencies_to_a_stall = 4;
constexpr Duration time_to_refuse{250};
constexpr Duration slowest_first_tries{500};

bool is_queued(Errand errand) { return errand == Errand::message || errand == Errand::retry; }

}  // namespace

void Turn::end(const Answer& answer) const {
  if (service) service->end(*this, answer);
}

Service::Service(Runtime& runtime, Outbox& outbox, std::shared_ptr<Target> target)
    : runtime_(runtime), outbox_(outbox), target_(std::move(target)) {
  target_->count_services(1);
}

Service::~Service() {
  set_trouble(Trouble::none);
  target_->count_services(-1);
}

bool Service::refuses_all() const { return refusals_ >= refusals_of_an_outage; }

bool Service::must_back_off(Errand errand) const {
  if (trouble_ == Trouble::unreachable) return true;
  if (errand == Errand::call) return false;
  return trouble_ == Trouble::failing || (errand == Errand::retry && refuses_all());
}

// A partner may hold a request open until others have come, and callers are waiting. So where
// little is at stake, a retry that is not refused promptly lets the others go.
Instant Service::end_of_back_off(Errand errand) const {
  // The failures may have been those of a few callers, so the others are not kept out for long.
  const Instant due = errand == Errand::retry
                          ? target_->retry_at()
                          : std::min(target_->retry_at(),
                                     std::max(retrying_since_, troubled_at_) + slowest_first_tries);
  if (!is_retrying_) return due;
  return is_queued(errand) ? std::max(due, retrying_since_ + shortest_stall)
                           : retrying_since_ + time_to_refuse;
}

Instant Service::turn_at(Errand errand) {
  // A caller that waits is given the target's own Retry-After.
  Instant due = errand == Errand::call ? Instant{} : away_until_;
  if (must_back_off(errand)) due = std::max(due, end_of_back_off(errand));
  if (!is_queued(errand)) return due;
  if (probe_) {
    if (probe_->is_deciding()) return never;
    probe_->keep_watch();
  }
  if (exposure_.in_flight() >= concurrency_.limit()) {
    concurrency_.on_held_back();
    due = std::max(
        due, exposure_.last_sent() +
                 std::max(shortest_stall, latencies_to_a_stall * concurrency_.usual_latency()));
  }
  return std::max(due, exposure_.next_at(presence(), errand == Errand::retry, runtime_.now()));
}

std::size_t Service::in_line(bool with_retries) const {
  std::size_t count = 0;
  for (const Line& line : lines_) count += line.actors.size();
  const Line& retries = lines_[static_cast<std::size_t>(Errand::retry)];
  return with_retries ? count : count - retries.actors.size();
}

Instant Service::next_attempt() const {
  const Instant backoff = must_back_off(Errand::retry) ? target_->retry_at() : Instant{};
  return std::max({away_until_, backoff,
                   presence() == Presence::up
                       ? exposure_.next_at(Presence::up, true, runtime_.now())
                       : probe_->due()});
}

Turn Service::begin(const Endpoint& endpoint, Errand errand, bool is_message) {
  Turn turn{share(this), &endpoint, errand, runtime_.now(),
            must_back_off(errand) && (!is_retrying_ || is_queued(errand))};
  ++in_flight_;
  const EndpointSettings& settings = endpoint.settings();
  target_->on_sent(is_message, turn.began_at + (is_queued(errand) ? settings.delivery_timeout
                                                                  : settings.reply_timeout));
  if (turn.is_retry) {
    is_retrying_ = true;
    retrying_since_ = turn.began_at;
    target_->on_retry(longest_wait(turn));
  }
  if (is_queued(errand)) {
    turn.is_past_limit = exposure_.in_flight() >= concurrency_.limit();
    turn.was_thought_up = presence() == Presence::up;
    exposure_.on_sent(presence(), turn.began_at);
  }
  return turn;
}

void Service::end(const Turn& turn, const Answer& answer) {
  const bool is_success = answer.outcome.is_taken() || answer.outcome.is_against_message();
  --in_flight_;
  if (turn.is_retry) is_retrying_ = false;
  if (is_queued(turn.errand)) exposure_.on_answer(is_success, runtime_.now());
  is_success ? on_success(turn) : on_failure(turn, answer);
  target_->on_answer(turn.began_at, std::ranges::any_of(lines_, [](const Line& line) {
                       return !line.actors.empty();
                     }));
}

void Service::on_success(const Turn& turn) {
  // One that began before the trouble did says nothing of its end.
  if (turn.began_at < troubled_at_) return;
  if (must_back_off(Errand::retry)) target_->retry_now();
  set_trouble(Trouble::none);
  refusals_ = 0;
  exposure_.forgive();
  if (probe_) probe_->on_sign_of_life();
  if (!is_queued(turn.errand)) return;
  if (turn.is_past_limit) concurrency_.on_success_past_limit();
  concurrency_.on_success(turn.began_at, runtime_.now());
}

void Service::on_failure(const Turn& turn, const Answer& answer) {
  using enum Outcome::Kind;
  const Outcome& outcome = answer.outcome;
  const Instant now = runtime_.now();
  const bool is_unreachable = answer.contact == Contact::not_sent;
  const bool is_refusal = outcome.kind == denied || outcome.check == Outcome::Check::other_messages;
  // A call's answer is for its caller to make something of.
  const bool counts = turn.errand != Errand::call;
  // A lane that fails again says nothing new of the service.
  const bool is_old_news = turn.errand == Errand::retry && outcome.kind == not_taken;
  if (is_unreachable) {
    set_trouble(Trouble::unreachable);
  } else if (is_refusal || (is_old_news && trouble_ == Trouble::none)) {
    set_trouble(Trouble::none);
    refusals_ += counts ? 1 : 0;
  } else if (counts || trouble_ == Trouble::unreachable) {
    set_trouble(Trouble::failing);
  }
  if (answer.retry_after) away_until_ = std::max(away_until_, now + *answer.retry_after);
  if (!counts && !is_unreachable) return;
  if (trouble_ != Trouble::none) troubled_at_ = now;
  if (must_back_off(turn.errand)) target_->on_failure(turn.is_retry, longest_wait(turn));
  if (answer.suggests_overload) concurrency_.on_overload(turn.began_at, now);
}

void Service::set_trouble(Trouble trouble) {
  target_->count_failing((trouble != Trouble::none ? 1 : 0) - (trouble_ != Trouble::none ? 1 : 0));
  trouble_ = trouble;
}

Duration Service::longest_wait(const Turn& turn) const {
  const Duration base = turn.endpoint->policy().base_retransmission_interval;
  return trouble_ == Trouble::unreachable ? std::min(base, slowest_reconnection) : base;
}

void Service::ask_whether_down(Probe::Question question, std::function<void(bool)> use) {
  if (!probe_) {
    probe_ = std::make_shared<Probe>(
        runtime_, outbox_, [weak = std::weak_ptr(share(this))](bool has_returned) {
          const std::shared_ptr<Service> self = weak.lock();
          if (!self) return;
          if (has_returned) self->exposure_.on_return();
          has_returned ? self->target_->retry_now() : self->target_->wake();
        });
  }
  probe_->ask(std::move(question), std::move(use));
}

void Service::retry_now() {
  away_until_ = {};
  exposure_.forgive();
  if (probe_) probe_->forget_absence();
  target_->retry_now();
}

}  // namespace rmproxy::core
