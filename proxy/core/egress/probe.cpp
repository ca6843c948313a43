#include "proxy/core/egress/probe.h"

#include <algorithm>
#include <utility>

namespace rmproxy::core {
namespace {

constexpr Duration probe_timeout{5000};
constexpr Duration slowest_probe{5000};

}  // namespace

void Probe::ask(Question question, std::function<void(bool)> use) {
  question_ = std::move(question);
  question_.request.message.kind = Outgoing::Kind::probe;
  question_.request.timeout = probe_timeout;
  asking_.push_back(std::move(use));
  wake();
}

void Probe::keep_watch() {
  if (presence() != Presence::up && !std::exchange(is_watched_, true)) wake();
}

void Probe::on_sign_of_life() {
  if (presence() == Presence::up) return;
  presence_ = Presence::up;
  is_contradicted_ = true;
  wake();
}

void Probe::advance() {
  if (in_flight_) return;
  const bool is_watching = is_watched_ && presence() != Presence::up;
  // A stop waits for the verdicts, which keep their messages out of doubt.
  if (asking_.empty() && (runtime_.stopping || !(is_watching || is_contradicted_))) return;
  if (asking_.empty() && is_watching && runtime_.now() < due_) {
    wake_by(due_);
    return;
  }
  in_flight_ = true;
  asked_ = std::exchange(asking_, {});
  const bool is_on_trial = std::exchange(is_contradicted_, false);
  outbox_.probe(question_.request, [self = share(this), is_on_trial](const Answer& answer) {
    const bool is_up = answer.presence == Presence::up;
    self->misleads_ = !is_up && (self->misleads_ || is_on_trial);
    self->on_answer(answer);
  });
}

void Probe::on_answer(const Answer& answer) {
  const Presence before = presence();
  presence_ = answer.presence;
  in_flight_ = is_watched_ = false;
  if (presence_ == Presence::up) backoff_.reset();
  due_ = backoff_.fail(runtime_.now(), std::min(question_.longest_pause, slowest_probe));
  for (const auto& use : std::exchange(asked_, {})) {
    if (use) use(presence() == Presence::down);
  }
  on_news_(before != Presence::up && presence_ == Presence::up);
  wake();
}

}  // namespace rmproxy::core
