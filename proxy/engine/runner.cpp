#include "proxy/engine/runner.h"

#include <algorithm>

#include "base/digests.h"
#include "base/log.h"
#include "proxy/channel/rendering.h"
#include "proxy/engine/stored_ranges.h"
#include "store/damage.h"
#include "store/sqlite/database.h"

namespace rmproxy::engine {
namespace {

constexpr Duration housekeeping_period{1000};
constexpr Duration reopening_delay{1000};
constexpr Duration longest_wait_for_quiet{250};

void log_failure_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const store::Failure& failure) {
    log::warning({}, "the store reported: {}", failure.what());
  }
}

void log_reported_damage(const store::Folder& folder) {
  const std::filesystem::path& place = folder.path();
  for (const std::string& finding : store::reported_damage(place)) {
    log::error({}, "the store needs attention: {}; remove {} once you have dealt with that",
               finding, (place / store::damage_report_name).string());
  }
}

}  // namespace

Runner::Runner(net::Loop& loop, std::shared_ptr<store::Folder> folder,
               std::shared_ptr<net::Budget> budget, const Options& options, Tenancy* tenancy)
    : loop_(loop),
      folder_(std::move(folder)),
      settings_(std::make_shared<const core::Settings>(options.core)),
      registrar_(options),
      tenancy_(tenancy),
      started_(calendar_time()),
      started_steady_(std::chrono::steady_clock::now()),
      wire_(loop, folder_, std::move(budget), options.core.limits, *this),
      timer_(loop),
      pace_timer_(loop),
      housekeeping_(loop),
      reopening_(loop),
      quiet_timer_(loop) {}

Runner::~Runner() = default;

Result<store::Snapshot> Runner::open_store() {
  database_.reset();
  Result<std::unique_ptr<store::Database>> opened =
      tenancy_ != nullptr ? tenancy_->open() : store::open_sqlite(folder_);
  if (!opened) return opened.error();
  try {
    store::Snapshot snapshot = (*opened)->load();
    refuse_unreadable_ranges(snapshot);
    log_reported_damage(*folder_);
    if (generation_ == 0) store::remove_unclaimed_bodies(*folder_, **opened);
    database_ = std::move(*opened);
    return snapshot;
  } catch (const store::Failure& failure) {
    const std::string name = tenancy_ != nullptr ? "in PostgreSQL" : folder_->database_file();
    return Error{fmt::format("cannot load the store {}: {}", name, failure.what())};
  }
}

Result<> Runner::start(core::Settings settings) {
  Result<store::Snapshot> snapshot = open_store();
  if (!snapshot) return snapshot.error();
  registrar_.recall(snapshot->facts);
  if (Result<> taken = take_settings(std::move(settings)); !taken) {
    // Or the other nodes would wait for this one until its lease ran out.
    if (auto* shared = dynamic_cast<store::SharedDatabase*>(database_.get()))
      log_failure_of([shared] { shared->leave(); });
    return taken;
  }
  on_opened(std::move(*snapshot));
  return {};
}

Result<> Runner::take_settings(core::Settings settings) {
  Result<core::Settings> named = registrar_.name(std::move(settings));
  if (!named) return named.error();
  settings_ = std::make_shared<const core::Settings>(std::move(*named));
  if (tenancy_ != nullptr) tenancy_->configure(*settings_);
  return {};
}

void Runner::on_opened(store::Snapshot snapshot) {
  health_.failure.clear();
  if (tenancy_ != nullptr) tenancy_->on_enrolled(snapshot);
  registrar_.recall(snapshot.facts);
  adopt(std::move(snapshot));
  core_->record(registrar_.changes());
  housekeep();
}

core::Settings Runner::served_settings() const {
  core::Settings served = *settings_;
  if (tenancy_ != nullptr) {
    std::erase_if(served.endpoints,
                  [&](const auto& each) { return !tenancy_->serves(each->name); });
  }
  return served;
}

bool Runner::has_lease() const {
  return tenancy_ == nullptr || std::chrono::steady_clock::now() < lease_end_;
}

void Runner::load_more(std::function<store::Snapshot(store::Database&)> load,
                       std::function<void()> done) {
  writer_.submit([this, load = std::move(load), done = std::move(done), generation = generation_] {
    auto loaded = std::make_shared<Result<store::Snapshot>>();
    try {
      *loaded = load(*database_);
    } catch (const store::Failure& failure) {
      *loaded = Error{failure.what()};
    }
    loop_.post([this, loaded, done, generation] {
      if (generation != generation_) return;
      if (!*loaded) return fail(loaded->error().message);
      done();
      adopt(std::move(**loaded));
    });
  });
}

void Runner::adopt(store::Snapshot snapshot) {
  if (!core_) wire_.channel().unsaved.take();  // The store has the last word.
  wire_.channel().restore(std::exchange(snapshot.security, {}), !core_);
  if (core_) {
    core_->handover().take_over(served_settings(), std::move(snapshot));
  } else {
    core::Shell& shell = *this;
    core_ = std::make_unique<core::Core>(shell, served_settings(), std::move(snapshot));
  }
  measure_disk();
  core_->on_free_disk(disk_.free());
  if (on_stopped_) core_->stop();
  loop_.post([this] { advance(); });
}

void Runner::measure_disk() {
  health_.free_disk = folder_->free_space();
  disk_.on_measured(health_.free_disk);
}

// A burst could fill the disk between two rounds of housekeeping. Only those find that there is
// room again, so that the verdict does not flutter.
void Runner::count_space_for(const core::Decoded& decoded) {
  if (core_->disk_is_low()) return;
  const std::uint64_t size = decoded.message.payload.size();
  if (decoded.file || disk_.free() < settings_->limits.ample_disk()) {
    measure_disk();
    // Its file is there already, but it is judged by the room that it found.
    core_->on_free_disk(disk_.free() + (decoded.file ? size : 0));
  }
  disk_.expect_row(decoded.file ? 0 : size);
}

void Runner::housekeep() {
  measure_disk();
  if (core_) {
    core_->on_free_disk(disk_.free());
    wire_.channel().expire(calendar_time(), [this](const std::string& endpoint) {
      return tenancy_ == nullptr || tenancy_->serves(endpoint);
    });
    record_unsaved();
    with_database([this](store::Database& database) { shrink(database); });
    advance();
  }
  housekeeping_.set(housekeeping_period, [this] { housekeep(); });
}

// A failure here may have left the store unusable. An empty batch finds out before a caller does.
void Runner::shrink(store::Database& database) {
  try {
    database.shrink();
  } catch (const store::Failure&) {
    loop_.post([this] { with_core([](core::Core& core) { core.record({}); }); });
    throw;
  }
}

Instant Runner::now() {
  if (!event_time_) {
    event_time_ =
        started_ + std::chrono::floor<Duration>(std::chrono::steady_clock::now() - started_steady_);
  }
  return *event_time_;
}

void Runner::fill_random(std::span<char> bytes) {
  if (random_.size() < bytes.size()) random_ = random_bytes(4096);
  random_.resize(random_.size() -
                 random_.copy(bytes.data(), bytes.size(), random_.size() - bytes.size()));
}

void Runner::on_arrival(core::Arrival&& arrival, Caller&& caller) {
  if (on_quiet_) {
    kept_back_.emplace_back(
        [this, arrival = std::move(arrival), caller = std::move(caller)]() mutable {
          on_arrival(std::move(arrival), std::move(caller));
        });
    return;
  }
  if (!core_ || (tenancy_ != nullptr && !tenancy_->serves(arrival.endpoint))) {
    caller.refuse(503,
                  "not delivered, unless it was accepted before: the proxy's store is "
                  "unavailable; send it again later");
    return;
  }
  arrival.exchange = core::ExchangeId{++last_exchange_};
  const channel::WayBack& back =
      callers_.emplace(arrival.exchange, std::move(caller)).first->second.back;
  pace_.on_event();
  record_unsaved();
  if (const core::Outgoing* own = back.own_response()) {
    if (auto notice = back.notice()) wire_.inquiries().ask(std::move(notice));
    core_->after_commit([this, exchange = arrival.exchange, response = *own]() mutable {
      respond(exchange, std::move(response));
    });
  } else {
    count_space_for(arrival.decoded);
    core_->on_arrival(std::move(arrival));
  }
  advance();
}

void Runner::record_unsaved() {
  channel::Unsaved& unsaved = wire_.channel().unsaved;
  if (unsaved.has_any()) core_->record(unsaved.take());
}

void Runner::once_stored(std::function<void()> work) {
  record_unsaved();
  core_->after_commit(std::move(work));
  advance();
}

bool Runner::with_core(const std::function<void(core::Core&)>& work) {
  if (!core_ || !has_lease()) return false;
  work(*core_);
  advance();
  return true;
}

void Runner::with_database(std::function<void(store::Database&)> work) {
  writer_.submit([this, work = std::move(work)] {
    if (database_) log_failure_of([&] { work(*database_); });
  });
}

void Runner::after_database(std::function<void()> work) {
  writer_.submit([this, work = std::move(work)] { loop_.post(work); });
}

Result<> Runner::reconfigure(core::Settings settings) {
  if (Result<> taken = take_settings(std::move(settings)); !taken) return taken;
  if (core_) core_->record(registrar_.changes());
  apply_settings();
  return {};
}

void Runner::apply_settings() {
  if (core_) core_->reconfigure(served_settings());
  advance();
}

void Runner::respond(core::ExchangeId exchange, core::Outgoing&& response) {
  if (!has_lease()) return;
  pace_.on_output();
  if (auto entry = callers_.extract(exchange))
    wire_.respond(std::move(entry.mapped()), std::move(response));
}

void Runner::transmit(core::TransmissionId id, core::TransmissionPtr transmission) {
  pace_.on_output();
  wire_.transmit(id, std::move(transmission), settings_);
}

void Runner::trace(const std::string& endpoint, bool on) {
  wire_.channel().tracer.set(endpoint, on);
}

void Runner::watch(core::ExchangeId exchange) {
  callers_.at(exchange).responder->on_hangup([this, exchange] {
    loop_.post([this, exchange] {
      if (core_) core_->on_hangup(exchange);
      advance();
    });
  });
}

void Runner::on_answer(core::TransmissionId transmission, core::Answer&& answer) {
  if (on_quiet_) {
    kept_back_.emplace_back(
        [this, transmission, answer = std::move(answer), generation = generation_]() mutable {
          if (generation == generation_) on_answer(transmission, std::move(answer));
        });
    return;
  }
  pace_.on_event();
  if (answer.decoded) count_space_for(*answer.decoded);
  core_->on_answer(transmission, std::move(answer));
  advance();
}

void Runner::when_quiet(std::function<void(bool)> work) {
  on_quiet_ = std::move(work);
  quiet_timer_.set(longest_wait_for_quiet, [this] { end_wait_for_quiet(false); });
  advance();
}

void Runner::end_wait_for_quiet(bool is_quiet) {
  if (!on_quiet_) return;
  std::exchange(on_quiet_, {})(is_quiet);
  for (const auto& event : std::exchange(kept_back_, {})) event();
}

void Runner::advance() {
  if (core_) {
    core_->run();
    if (!has_lease()) return fail(std::string(lease_ran_out));
    if (core_->pending_work() == 0) disk_.on_nothing_to_write();
    if (pace_.is_full()) commit();
    if (const Instant due = core_->next_deadline(); due < timer_due_) {
      timer_due_ = due;
      timer_.set(std::max(Duration(0), due - now()), [this] {
        timer_due_ = never;
        advance();
      });
    }
  }
  if (on_stopped_ && (!core_ || core_->has_stopped())) std::exchange(on_stopped_, {})();
  if (on_quiet_ && (!core_ || (core_->pending_work() == 0 && !core_->is_committing()))) {
    end_wait_for_quiet(core_ != nullptr);
  }
  event_time_.reset();
}

void Runner::on_idle() {
  if (core_ && !pace_.should_wait()) commit();
  event_time_.reset();
}

void Runner::commit() {
  if (core_->is_committing() || core_->pending_work() == 0) return;
  pace_.on_sealed();
  disk_.on_sealed();
  // The batch comes back, so that what this thread allocated is freed by this thread.
  auto batch = std::make_shared<store::Batch>(core_->seal());
  health_.commits += batch->writes.empty() ? 0 : 1;
  writer_.submit([this, batch = std::move(batch), generation = generation_]() mutable {
    store::Commit commit = store::perform(*database_, *batch);
    loop_.post([this, batch = std::move(batch), commit = std::move(commit), generation] {
      if (generation == generation_) on_commit(commit);
    });
  });
}

void Runner::on_commit(const store::Commit& commit) {
  if (commit.outcome != store::Commit::Outcome::committed) return fail(commit.cause);
  disk_.on_committed();
  pace_.before_release();
  core_->on_committed();
  pace_.after_release();
  if (pace_.should_wait()) {
    pace_timer_.set(CommitPace::longest_wait, [this] { pace_.on_waited(); });
  }
  advance();
}

void Runner::drop_core() {
  ++generation_;
  core_.reset();
  wire_.abandon();
  wire_.channel().tracer.clear();
  disk_ = {};
  for (auto& [exchange, caller] : std::exchange(callers_, {})) {
    caller.responder->respond(
        channel::outcome_unknown("the proxy's store failed", caller.back.version));
  }
}

void Runner::fail(const std::string& cause) {
  log::error({}, "the store failed, so nothing is acknowledged until it has been read back: {}",
             cause);
  health_.failure = cause;
  drop_core();
  if (tenancy_ != nullptr) tenancy_->on_failed();
  reopen_store();
  advance();
}

void Runner::reopen_store() {
  reopening_.set(reopening_delay, [this] {
    writer_.submit([this] {
      loop_.post([this, snapshot = std::make_shared<Result<store::Snapshot>>(open_store())] {
        if (*snapshot) {
          log::info({}, "the store works again");
          on_opened(std::move(**snapshot));
        } else {
          health_.failure = snapshot->error().message;
          log::error({}, "{}", health_.failure);
          reopen_store();
        }
      });
    });
  });
}

void Runner::stop(std::function<void()> done) {
  on_stopped_ = std::move(done);
  if (core_) core_->stop();
  advance();
}

void Runner::call_off_handover() {
  on_stopped_ = nullptr;
  if (!core_) return;
  core_->handover().call_off();
  apply_settings();
}

}  // namespace rmproxy::engine
