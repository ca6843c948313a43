// A proxy in the simulated world: the real core and channel, in a shell that crashes and a store
// that fails.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "proxy/channel/receiving.h"
#include "proxy/channel/sending.h"
#include "proxy/core/core.h"
#include "proxy/core/parts.h"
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
  bool with_core(const std::function<void(core::Parts&)>& work);

  void crash(Duration downtime);
  void restart_cleanly(Duration downtime);
  void restore(const store::MemoryDatabase& older, Duration downtime);
  void fill_disk(Duration time);
  // The endpoint leaves the configuration for that long.
  void drop_endpoint(Duration time);
  void set_retention(const core::Retention& retention);

 private:
  struct OpenCore : core::Core {
    using Core::Core;
    core::Parts& parts() { return *parts_; }
  };
  struct Incoming {
    ExchangePtr exchange;
    channel::WayBack back;
  };
  using SendingPtr = std::shared_ptr<channel::Sending>;

  Instant now() override { return world_.now(); }
  void fill_random(std::span<char> bytes) override;
  void respond(core::ExchangeId exchange, core::Outgoing&& response) override;
  void watch(core::ExchangeId exchange) override;
  void transmit(core::TransmissionId id, core::TransmissionPtr transmission) override;

  // An event that dies with the present core.
  void later(Duration wait, std::function<void()> event);
  void send(core::TransmissionId id, const SendingPtr& sending);
  void read(core::TransmissionId id, const SendingPtr& sending, http::Exchanged outcome);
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
  std::shared_ptr<const core::Settings> settings_;
  const Faults& faults_;
  store::MemoryDatabase database_;

  std::optional<channel::Channel> channel_;
  std::unique_ptr<OpenCore> core_;
  unsigned life_ = 0;
  std::optional<store::Batch> batch_;
  bool will_commit_ = false;
  Instant timer_ = never;
  std::optional<Duration> stopping_;  // The downtime that will follow.
  bool stopped_cleanly_ = false;
  bool disk_is_full_ = false;
  bool has_endpoint_ = true;
  std::uint64_t last_exchange_ = 0;
  std::map<core::ExchangeId, Incoming> incoming_;
  std::map<core::TransmissionId, ExchangePtr> outgoing_;
};

}  // namespace rmproxy::simulation
