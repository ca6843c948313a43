#include "proxy/engine/runner.h"

#include <openssl/rand.h>

#include <algorithm>
#include <cstdlib>

#include "base/log.h"
#include "proxy/core/judgement.h"
#include "store/sqlite_database.h"

namespace rmproxy::engine {
namespace {

constexpr Duration housekeeping_period{1000};

Instant calendar_now() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

}  // namespace

Runner::Runner(net::Loop& loop, std::shared_ptr<store::Folder> folder, core::Settings settings)
    : loop_(loop),
      folder_(std::move(folder)),
      settings_(std::move(settings)),
      started_(calendar_now()),
      started_steady_(std::chrono::steady_clock::now()),
      client_(loop, {.max_header_size = settings_.limits.max_http_header_size,
                     .max_body_size = settings_.limits.message.max_message_size}),
      timer_(loop),
      pace_timer_(loop),
      housekeeping_(loop) {}

Runner::~Runner() = default;

Result<store::Snapshot> Runner::open_store() {
  database_.reset();
  Result<std::unique_ptr<store::Database>> opened = store::open_sqlite(folder_);
  if (!opened) return opened.error();
  try {
    store::Snapshot snapshot = (*opened)->load();
    if (generation_ == 0) store::remove_unclaimed_bodies(*folder_, **opened);
    database_ = std::move(*opened);
    return snapshot;
  } catch (const store::Failure& failure) {
    return Error{fmt::format("cannot load the store {}: {}", folder_->database_file().string(),
                             failure.what())};
  }
}

Result<> Runner::start() {
  Result<store::Snapshot> snapshot = open_store();
  if (!snapshot) return snapshot.error();
  adopt(std::move(*snapshot));
  housekeep();
  return {};
}

void Runner::adopt(store::Snapshot snapshot) {
  health_.failure.clear();
  core::Shell& shell = *this;
  core_ = std::make_unique<core::Core>(shell, settings_, std::move(snapshot));
  core_->on_free_disk(folder_->free_space());
  if (on_stopped_) core_->stop();
  loop_.post([this] { advance(); });
}

void Runner::housekeep() {
  health_.free_disk = folder_->free_space();
  if (core_) {
    core_->on_free_disk(health_.free_disk);
    with_database([](store::Database& database) { database.shrink(); });
    advance();
  }
  housekeeping_.set(housekeeping_period, [this] { housekeep(); });
}

Instant Runner::now() {
  return started_ +
         std::chrono::floor<Duration>(std::chrono::steady_clock::now() - started_steady_);
}

void Runner::fill_random(std::span<unsigned char> bytes) {
  if (random_.size() - random_used_ < bytes.size()) {
    // Identifiers that could be guessed would be worse than stopping.
    if (RAND_bytes(random_.data(), static_cast<int>(random_.size())) != 1) std::abort();
    random_used_ = 0;
  }
  std::ranges::copy(std::span(random_).subspan(random_used_, bytes.size()), bytes.begin());
  random_used_ += bytes.size();
}

void Runner::on_arrival(core::Arrival arrival, Caller caller) {
  if (!core_) {
    caller.refuse(503,
                  "not delivered, unless it was accepted before: the proxy's store is "
                  "unavailable; send it again later");
    return;
  }
  arrival.exchange = core::ExchangeId{++last_exchange_};
  callers_.emplace(arrival.exchange, std::move(caller));
  pace_.on_event();
  core_->on_arrival(std::move(arrival));
  advance();
}

bool Runner::with_core(const std::function<void(core::Context&)>& work) {
  if (!core_) return false;
  work(core_->context());
  advance();
  return true;
}

void Runner::with_database(std::function<void(store::Database&)> work) {
  writer_.submit([this, work = std::move(work)] {
    try {
      if (database_) work(*database_);
    } catch (const store::Failure& failure) {
      log::warning({}, "the store reported: {}", failure.what());
    }
  });
}

void Runner::reconfigure(core::Settings settings) {
  settings_ = std::move(settings);
  if (core_) core_->reconfigure(settings_);
  advance();
}

void Runner::respond(core::ExchangeId exchange, http::Response response) {
  pace_.on_output();
  if (auto entry = callers_.extract(exchange)) entry.mapped().respond(loop_, std::move(response));
}

void Runner::watch(core::ExchangeId exchange) {
  callers_.at(exchange).responder->on_hangup([this, exchange] {
    loop_.post([this, exchange] {
      if (core_) core_->on_hangup(exchange);
      advance();
    });
  });
}

void Runner::transmit(core::TransmissionId transmission, http::Request request) {
  pace_.on_output();
  auto on_answer = [this, transmission, generation = generation_](core::Answer answer) {
    if (generation != generation_) return;
    pace_.on_event();
    core_->on_answer(transmission, std::move(answer));
    advance();
  };
  auto on_exchanged = [this, limits = settings_.limits.message,
                       on_answer](net::Exchanged exchanged) {
    read_answer(loop_, *folder_, std::move(exchanged), limits, on_answer);
  };
  if (http::find(request.headers, "Content-Encoding").empty()) {
    client_.send(std::move(request), std::move(on_exchanged));
    return;
  }
  compress(loop_, std::move(request.body), [this, request, on_exchanged](Chunks body) mutable {
    request.body = std::move(body);
    client_.send(std::move(request), on_exchanged);
  });
}

void Runner::advance() {
  if (core_) {
    core_->run();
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
}

void Runner::on_idle() {
  if (core_ && !pace_.should_wait()) commit();
}

void Runner::commit() {
  if (core_->is_committing() || core_->pending_work() == 0) return;
  pace_.on_sealed();
  // The batch comes back, so that what this thread allocated is freed by this thread.
  auto batch = std::make_shared<store::Batch>(core_->seal());
  health_.commits += batch->writes.empty() ? 0 : 1;
  writer_.submit([this, batch = std::move(batch)]() mutable {
    store::Commit commit = store::perform(*database_, *batch);
    loop_.post([this, batch = std::move(batch), commit = std::move(commit)] { on_commit(commit); });
  });
}

void Runner::on_commit(const store::Commit& commit) {
  if (commit.outcome == store::Commit::Outcome::committed) {
    pace_.before_release();
    core_->on_committed();
    pace_.after_release();
    if (pace_.should_wait()) {
      pace_timer_.set(CommitPace::longest_wait, [this] { pace_.on_waited(); });
    }
    advance();
    return;
  }
  log::error({}, "the store failed, so nothing is acknowledged until it has been read back: {}",
             commit.cause);
  health_.failure = commit.cause;
  ++generation_;
  core_.reset();
  for (auto& [exchange, caller] : std::exchange(callers_, {})) {
    caller.refuse(503, std::string(core::store_failed_reason));
  }
  reopen_store();
  advance();
}

void Runner::reopen_store() {
  housekeeping_.set(housekeeping_period, [this] {
    writer_.submit([this] {
      loop_.post([this, snapshot = std::make_shared<Result<store::Snapshot>>(open_store())] {
        if (*snapshot) {
          log::info({}, "the store works again");
          adopt(std::move(**snapshot));
          housekeep();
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

}  // namespace rmproxy::engine
