// This node's part in the cluster: it keeps its lease alive, takes the endpoints that fall to it,
// and hands over those that another node should have.
//
// Failure: whatever goes wrong, the runner throws its core away and the node enrols anew.
// Threads: the main loop, unless noted.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>

#include "proxy/cluster/assignment.h"
#include "proxy/engine/runner.h"
#include "proxy/options/options.h"
#include "store/writer.h"

namespace rmproxy::cluster {

class Leases {
 public:
  // `address` gets this machine's IP address as the database sees it. `on_change` follows every
  // change to the roster or to what is served.
  Leases(net::Loop& loop, const Options& options,
         std::function<std::string(const std::string&)> address, std::function<void()> on_change);

  void attach(engine::Runner& runner) { runner_ = &runner; }
  void configure(const core::Settings& settings);
  Result<std::unique_ptr<store::Database>> open();  // On the store's thread.
  void on_enrolled(store::Epoch epoch);
  void on_failed();
  void leave(std::function<void()> done);

  store::Epoch epoch() const { return epoch_; }
  // Empty while the database is away.
  const store::Roster& roster() const { return roster_; }
  const EndpointNames& held() const { return held_; }
  const EndpointNames& served() const { return served_; }
  // Whether new requests may go to the core at all, and those for that endpoint.
  bool is_open() const {
    return phase_ == Phase::serving || phase_ == Phase::changing || phase_ == Phase::yielding;
  }
  bool is_open_for(std::string_view endpoint) const {
    return is_open() && !yielding_.contains(endpoint);
  }
  bool is_down() const { return phase_ == Phase::down; }

 private:
  enum class Phase { down, serving, changing, yielding, draining, gone };

  void renew();
  void on_renewed(Result<store::Roster> roster, engine::SteadyTime asked_at);
  void extend_lease(engine::SteadyTime from);
  void take(EndpointNames wanted);
  void begin_handover(EndpointNames leaving);
  void tend_handover();
  EndpointNames wound_down();
  void give_up(const EndpointNames& names);
  void hold(EndpointNames names);
  void drain_and_leave();
  void find_served();
  void note_own_leases();
  void enter(Phase phase);

  net::Loop& loop_;
  const store::Enrolment enrolment_;
  std::function<std::string(const std::string&)> address_;
  std::function<void()> on_change_;
  engine::Runner* runner_ = nullptr;

  Phase phase_ = Phase::down;
  std::atomic<store::Epoch> epoch_{};
  Shares shares_;
  store::Roster roster_;
  EndpointNames held_;
  EndpointNames served_;    // Those shares of the configuration that are held whole.
  EndpointNames yielding_;  // Those held that go as soon as nothing of theirs is in flight.
  engine::SteadyTime changed_at_{};
  engine::SteadyTime next_handover_{};
  std::function<void()> on_left_;
  bool leaving_ = false;

  net::Timer renewal_;
  net::Timer expiry_;
  net::Timer handover_;

  // Only `pulse_` uses these two.
  std::unique_ptr<store::Heartbeat> heartbeat_;
  std::string own_address_;
  store::Writer pulse_;
};

}  // namespace rmproxy::cluster
