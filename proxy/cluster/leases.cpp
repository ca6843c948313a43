#include "proxy/cluster/leases.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/log.h"

namespace rmproxy::cluster {
namespace {

constexpr Duration renewal_period{250};
// Evening out is not worth a longer pause than this, so it is then left for later.
constexpr Duration handover_patience{2000};
constexpr Duration handover_period{20};
constexpr Duration handover_retry{15'000};

engine::SteadyTime steady_now() { return std::chrono::steady_clock::now(); }

store::SharedDatabase& as_shared(store::Database& database) {
  return dynamic_cast<store::SharedDatabase&>(database);
}

}  // namespace

Leases::Leases(net::Loop& loop, const Options& options,
               std::function<std::string(const std::string&)> address,
               std::function<void()> on_change)
    : loop_(loop),
      enrolment_{options.store_url, options.cluster.lease},
      address_(std::move(address)),
      on_change_(std::move(on_change)),
      renewal_(loop),
      expiry_(loop),
      handover_(loop) {}

void Leases::configure(const core::Settings& settings) {
  shares_ = shares_of(settings);
  changed_at_ = steady_now();
  find_served();
  on_change_();
}

void Leases::find_served() {
  served_.clear();
  for (const EndpointNames& share : shares_) {
    if (std::ranges::includes(held_, share)) served_.insert(share.begin(), share.end());
  }
}

// A roster may be older than our own last change.
void Leases::note_own_leases() {
  for (auto& [name, holder] : roster_.holders) {
    if (holder == epoch_) holder = {};
  }
  for (const std::string& name : held_) roster_.holders[name] = epoch_;
}

void Leases::enter(Phase phase) {
  phase_ = phase;
  changed_at_ = steady_now();
  on_change_();
}

Result<std::unique_ptr<store::Database>> Leases::open() {
  auto opened = store::open_postgres({enrolment_.url, enrolment_.lease, epoch_});
  if (!opened) return opened.error();
  return std::unique_ptr<store::Database>(std::move(*opened));
}

void Leases::on_enrolled(store::Epoch epoch) {
  if (phase_ == Phase::gone) return;
  epoch_ = epoch;
  pulse_.submit([this] { heartbeat_.reset(); });
  extend_lease(steady_now());  // A guess is safe, as nothing is taken before the first renewal.
  enter(Phase::serving);
  renew();
}

void Leases::on_failed() {
  held_.clear();
  served_.clear();
  yielding_.clear();
  roster_ = {};
  enter(leaving_ ? Phase::gone : Phase::down);
  runner_->call_off_handover();
  if (on_left_) std::exchange(on_left_, {})();
}

// The database counts the lease from a later moment, and a tenth is spared for our clocks' rates.
void Leases::extend_lease(engine::SteadyTime from) {
  const engine::SteadyTime end = from + enrolment_.lease * 9 / 10;
  runner_->lease_until(end);
  expiry_.set(std::chrono::ceil<Duration>(end - steady_now()), [this] {
    if (phase_ != Phase::down && phase_ != Phase::gone) {
      runner_->fail(std::string(engine::lease_ran_out));
    }
  });
}

void Leases::renew() {
  if (phase_ == Phase::down) return;
  store::Member self{.epoch = epoch_, .leaving = leaving_, .shares = shares_};
  pulse_.submit([this, self = std::move(self), asked_at = steady_now()]() mutable {
    Result<store::Roster> roster;
    try {
      if (!heartbeat_) {
        heartbeat_ = store::Heartbeat::open(enrolment_, self.epoch);
        own_address_ = address_(heartbeat_->own_address());
      }
      self.address = own_address_;
      roster = heartbeat_->renew(self);
    } catch (const store::Failure& failure) {
      roster = Error{failure.what()};
    }
    loop_.post([this, roster = std::move(roster), asked_at, epoch = self.epoch] {
      if (epoch == epoch_ && phase_ != Phase::down) on_renewed(roster, asked_at);
    });
  });
}

void Leases::on_renewed(Result<store::Roster> roster, engine::SteadyTime asked_at) {
  if (phase_ == Phase::gone) {  // It only follows where its last callers must be sent.
    roster_ = roster ? std::move(*roster) : store::Roster{};
    on_change_();
    if (roster) renewal_.set(renewal_period, [this] { renew(); });
    return;
  }
  if (!roster) return runner_->fail(roster.error().message);
  // Once it has run out, something may have been held back, so a late renewal is of no use.
  if (!runner_->has_lease() ||
      std::ranges::count(roster->members, epoch(), &store::Member::epoch) == 0) {
    return runner_->fail(std::string(engine::lease_ran_out));
  }
  extend_lease(asked_at);
  roster_ = std::move(*roster);
  note_own_leases();
  on_change_();
  renewal_.set(renewal_period, [this] { renew(); });
  if (phase_ != Phase::serving || asked_at < changed_at_) return;

  Moves moves = plan_moves(roster_, epoch_);
  if (!moves.take.empty()) return take(std::move(moves.take));
  if (!moves.give_up.empty() && asked_at >= next_handover_) {
    return begin_handover(std::move(moves.give_up));
  }
  runner_->with_database([this](store::Database& database) {
    if (!as_shared(database).is_short_of_ids()) return;
    loop_.post([this] {
      if (phase_ == Phase::serving) take({});
    });
  });
}

void Leases::take(EndpointNames wanted) {
  enter(Phase::changing);
  const auto held = std::make_shared<EndpointNames>();
  const auto load = [wanted = std::move(wanted), held](store::Database& database) {
    store::Snapshot snapshot = as_shared(database).take(wanted);
    *held = as_shared(database).held();
    return snapshot;
  };
  runner_->load_more(load, [this, held] {
    hold(std::move(*held));
    // Only after the core has taken in what was loaded.
    loop_.post([this, epoch = epoch()] {
      if (epoch != epoch_ || phase_ != Phase::changing) return;
      leaving_ ? drain_and_leave() : enter(Phase::serving);
    });
  });
}

void Leases::hold(EndpointNames names) {
  if (names != held_) {
    log::info({}, "this node now holds: {}",
              names.empty() ? "nothing" : fmt::format("{}", fmt::join(names, ", ")));
  }
  held_ = std::move(names);
  note_own_leases();
  find_served();
}

void Leases::begin_handover(EndpointNames leaving) {
  yielding_ = std::move(leaving);
  enter(Phase::yielding);
  // Requests that are already through the door get a moment to be sent.
  handover_.set(handover_period, [this] { tend_handover(); });
}

void Leases::tend_handover() {
  if (yielding_.empty()) return;
  if (phase_ == Phase::yielding && steady_now() >= changed_at_ + handover_patience) {
    next_handover_ = steady_now() + handover_retry;
    yielding_.clear();
    runner_->call_off_handover();
    return enter(Phase::serving);
  }
  const auto go_on = [this] { handover_.set(handover_period, [this] { tend_handover(); }); };
  if (wound_down().empty()) return go_on();
  runner_->when_quiet([this, go_on](bool is_quiet) {
    if (const EndpointNames ready = is_quiet ? wound_down() : EndpointNames(); !ready.empty())
      give_up(ready);
    go_on();
  });
}

// Those with nothing in flight, in whole shares.
EndpointNames Leases::wound_down() {
  EndpointNames ready;
  runner_->with_core([&](core::Core& core) {
    EndpointNames busy;
    for (const std::string& name : yielding_) {
      (core.handover().wind_down(name) ? ready : busy).insert(name);
    }
    for (const EndpointNames& share : shares_) {
      if (std::ranges::none_of(share, [&](const auto& name) { return busy.contains(name); }))
        continue;
      for (const std::string& name : share) ready.erase(name);
    }
  });
  return ready;
}

void Leases::give_up(const EndpointNames& names) {
  bool is_forgotten = false;
  const bool is_up = runner_->with_core([&](core::Core& core) {
    is_forgotten =
        std::ranges::all_of(names, [&](const auto& name) { return core.handover().forget(name); });
  });
  if (!is_up || yielding_.empty()) return;
  if (!is_forgotten) return runner_->fail("an endpoint that should move was still in use");
  EndpointNames rest = held_;
  for (const std::string& name : names) {
    rest.erase(name);
    yielding_.erase(name);
  }
  hold(std::move(rest));
  on_change_();

  const auto resting = std::make_shared<std::map<store::QueueId, store::QueueTotals>>();
  const auto free = [names, resting](store::Database& database) {
    *resting = as_shared(database).give_up(names);
    return store::Snapshot();
  };
  runner_->load_more(free, [this, resting] {
    loop_.post([this, resting, epoch = epoch()] {
      if (epoch != epoch_) return;
      runner_->with_core([&](core::Core& core) { core.handover().subtract(*resting); });
      if (phase_ == Phase::yielding && yielding_.empty()) enter(Phase::serving);
    });
  });
}

void Leases::leave(std::function<void()> done) {
  leaving_ = true;
  on_left_ = std::move(done);
  if (phase_ == Phase::down) on_failed();
  if (phase_ == Phase::serving || phase_ == Phase::yielding) drain_and_leave();
}

void Leases::drain_and_leave() {
  yielding_ = held_;
  enter(Phase::draining);
  handover_.set(handover_period, [this] { tend_handover(); });
  runner_->stop([this] {
    runner_->drop_core();
    served_.clear();
    yielding_.clear();
    enter(Phase::gone);
    runner_->with_database([this](store::Database& database) {
      loop_.post([this] { std::exchange(on_left_, {})(); });
      as_shared(database).leave();
    });
  });
}

}  // namespace rmproxy::cluster
