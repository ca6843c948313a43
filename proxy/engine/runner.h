// Runs the core against the real world: a clock, the network and the store.
//
// Failure: when a commit fails, the core is thrown away with all that it had not yet let out.
//          Callers are refused until the store has been opened anew and read back.
// Threads: the main loop.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "proxy/core/core.h"
#include "proxy/engine/commit_pace.h"
#include "proxy/engine/disk_gauge.h"
#include "proxy/engine/registrar.h"
#include "proxy/engine/tenancy.h"
#include "proxy/engine/wire.h"
#include "proxy/net/loop.h"
#include "store/folder.h"
#include "store/writer.h"

namespace rmproxy::engine {

struct StoreHealth {
  std::string failure;  // Empty while it works.
  std::uint64_t free_disk = 0;
  std::uint64_t commits = 0;
};

class Runner final : private core::Shell, private Wire::Owner {
 public:
  // Without a `tenancy`, the store is SQLite in `folder`, and all of it is ours.
  Runner(net::Loop& loop, std::shared_ptr<store::Folder> folder,
         std::shared_ptr<net::Budget> budget, const Options& options, Tenancy* tenancy = nullptr);
  ~Runner() override;

  Result<> start(core::Settings settings);

  void on_arrival(core::Arrival&& arrival, Caller&& caller);
  // Runs `work` on the core; false if the store is down.
  bool with_core(const std::function<void(core::Core&)>& work);
  bool with_console(const std::function<void(const core::Console&)>& work) {
    return with_core([&](core::Core& core) { work(core.console()); });
  }
  // Runs `work` on the store's thread, between batches, unless the store is down.
  void with_database(std::function<void(store::Database&)> work);
  // Runs `work` here, once the store's thread has done all that it was given so far.
  void after_database(std::function<void()> work);
  // On failure nothing changes.
  Result<> reconfigure(core::Settings settings);
  // The loop has nothing else to do, so what has gathered is committed now.
  void on_idle();
  void stop(std::function<void()> done);

  // These serve a tenancy.
  // After that time nothing more is let out.
  void lease_until(SteadyTime time) { lease_end_ = time; }
  bool has_lease() const override;
  // Runs `load` on the store's thread and `done` here, and then adds what it loaded to the core.
  void load_more(std::function<store::Snapshot(store::Database&)> load, std::function<void()> done);
  // Keeps arrivals and answers from the core until it has no write or read outstanding, and then
  // runs `work`. That takes a commit or two; if it takes long, `work` is told false.
  void when_quiet(std::function<void(bool is_quiet)> work);
  void call_off_handover();
  void drop_core();  // Once it has stopped.
  void fail(const std::string& cause);

  const core::Settings& settings() const { return *settings_; }  // Under the stored names.
  const std::shared_ptr<const core::Settings>& shared_settings() const { return settings_; }
  Wire& wire() { return wire_; }
  const StoreHealth& health() const { return health_; }
  const store::Folder& folder() const { return *folder_; }
  Instant now() override;

 private:
  void fill_random(std::span<char> bytes) override;
  void respond(core::ExchangeId exchange, core::Outgoing&& response) override;
  void watch(core::ExchangeId exchange) override;
  void transmit(core::TransmissionId id, core::TransmissionPtr transmission) override;
  void trace(const std::string& endpoint, bool on) override;

  Result<store::Snapshot> open_store();
  void on_opened(store::Snapshot snapshot);
  void adopt(store::Snapshot snapshot);
  Result<> take_settings(core::Settings settings);
  void apply_settings();
  core::Settings served_settings() const;
  void once_stored(std::function<void()> work) override;
  void record_unsaved();
  void on_answer(core::TransmissionId transmission, core::Answer&& answer) override;
  void end_wait_for_quiet(bool is_quiet);
  void advance();
  void commit();
  void on_commit(const store::Commit& commit);
  void reopen_store();
  void measure_disk();
  void count_space_for(const core::Decoded& decoded);
  void housekeep();
  void shrink(store::Database& database);  // On the store's thread.

  net::Loop& loop_;
  std::shared_ptr<store::Folder> folder_;
  std::shared_ptr<const core::Settings> settings_;
  Registrar registrar_;
  Tenancy* tenancy_;
  SteadyTime lease_end_ = SteadyTime::max();
  const Instant started_;
  const SteadyTime started_steady_;
  std::optional<Instant> event_time_;  // The clock is read once for each event.
  std::string random_;                 // Fetched ahead.

  std::unique_ptr<core::Core> core_;  // Null while the store is down.
  std::uint64_t generation_ = 0;      // Tells an answer that is meant for an earlier core.
  std::unordered_map<core::ExchangeId, Caller> callers_;
  std::uint64_t last_exchange_ = 0;
  CommitPace pace_;
  DiskGauge disk_;
  StoreHealth health_;
  std::function<void()> on_stopped_;
  std::function<void(bool)> on_quiet_;
  std::vector<std::function<void()>> kept_back_;  // Until then.

  Wire wire_;
  net::Timer timer_;
  net::Timer pace_timer_;
  net::Timer housekeeping_;
  net::Timer reopening_;
  net::Timer quiet_timer_;
  Instant timer_due_ = never;

  std::unique_ptr<store::Database> database_;  // Only the writer's thread uses it once it runs.
  store::Writer writer_;
};

}  // namespace rmproxy::engine
