// Those behind a publishing endpoint. Each has a ledger of its own, as if it were the only target;
// what ties them together is checked in the store, after every commit.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "tests/simulation/ledger.h"

namespace rmproxy::simulation {

class Subscribers {
 public:
  Subscribers(World& world, Ledger& published, const Scenario& scenario);

  void on_operator_saw(const store::Delivery& delivery, int number, bool retries);
  void check_end();

 private:
  struct Subscriber {
    Subscriber(World& world, const Scenario& whole, const SubscriberPlan& plan);

    const SubscriberPlan& plan;
    Scenario scenario;
    Ledger ledger;
    std::unique_ptr<Host> target;
  };
  using Shares = std::vector<const store::Delivery*>;  // The deliveries of one body.

  void on_letter(const Letter& letter);
  void on_committed(const store::MemoryDatabase& database);
  void check_shares(int number, const Shares& shares, bool is_newly_routed) const;
  void check_conversation(const store::MemoryDatabase& database, int number,
                          const store::Delivery& share) const;

  World& world_;
  Ledger& published_;
  const Scenario& scenario_;
  std::deque<Subscriber> subscribers_;
  std::set<int> routed_;
};

}  // namespace rmproxy::simulation
