// A proxy in the simulated world: the real core, in a shell that crashes and a store that fails.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "proxy/core/core.h"
#include "tests/simulation/ledger.h"
#include "tests/simulation/scenario.h"
#include "tests/store/memory_database.h"

namespace rmproxy::simulation {

class Node final : public Host, private core::Shell {
 public:
  Node(World& world, Ledger& ledger, std::string name, core::Settings settings,
       const Faults& faults);

  const std::string& name() const { return name_; }
  const store::MemoryDatabase& database() const { return database_; }
  bool is_listening() const override { return core_ && !stopping_; }
  bool is_at_rest() const;
  void serve(const ExchangePtr& exchange, core::Decoded message) override;
  // False if it is down.
  bool with_core(const std::function<void(core::Context&)>& work);

  void crash(Duration downtime);
  void restart_cleanly(Duration downtime);
  void restore(const store::MemoryDatabase& older, Duration downtime);
  void fill_disk(Duration time);
  // The endpoint leaves the configuration for that long.
  void drop_endpoint(Duration time);
  void set_retention(const core::Retention& retention);

 private:
  Instant now() override { return world_.now(); }
  void fill_random(std::span<unsigned char> bytes) override;
  void respond(core::ExchangeId exchange, http::Response response) override;
  void watch(core::ExchangeId exchange) override;
  void transmit(core::TransmissionId transmission, http::Request request) override;

  // An event that dies with the present core.
  void later(Duration wait, std::function<void()> event);
  void start();
  void check_doubts(const store::Snapshot& snapshot) const;
  core::Settings present_settings() const;
  void reconfigure();
  void advance();
  void commit();
  void finish_commit();
  void perform_batch();
  void go_down(Duration downtime);

  World& world_;
  Ledger& ledger_;
  std::string name_;
  core::Settings settings_;
  const Faults& faults_;
  store::MemoryDatabase database_;

  std::unique_ptr<core::Core> core_;
  unsigned life_ = 0;
  std::optional<store::Batch> batch_;
  bool will_commit_ = false;
  Instant timer_ = never;
  std::optional<Duration> stopping_;  // The downtime that will follow.
  bool stopped_cleanly_ = false;
  bool disk_is_full_ = false;
  bool has_endpoint_ = true;
  std::uint64_t last_exchange_ = 0;
  std::map<core::ExchangeId, ExchangePtr> incoming_;
  std::map<core::TransmissionId, ExchangePtr> outgoing_;
};

}  // namespace rmproxy::simulation
