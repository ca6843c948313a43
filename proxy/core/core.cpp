#include "proxy/core/core.h"

#include "base/log.h"
#include "proxy/core/ingress/reception.h"
#include "proxy/core/recovery.h"

namespace rmproxy::core {

Core::Core(Shell& shell, Settings settings, store::Snapshot snapshot)
    : parts_(std::make_unique<Parts>(shell, snapshot)) {
  parts_->configure(std::move(settings));
  parts_->history->add(snapshot);
  recover(*parts_, std::move(snapshot));
}

Core::~Core() = default;

void Core::on_arrival(Arrival&& arrival) { receive(parts_->recipients, std::move(arrival)); }

void Core::on_hangup(ExchangeId exchange) { parts_->waiters.on_hangup(exchange); }

void Core::on_answer(TransmissionId transmission, Answer&& answer) {
  parts_->outbox.on_answer(transmission, std::move(answer));
  for (Arrival& arrival : std::exchange(parts_->runtime.inbox, {})) on_arrival(std::move(arrival));
  if (parts_->runtime.stopping && parts_->outbox.is_idle()) parts_->waiters.wake_all();
}

void Core::on_free_disk(std::uint64_t bytes) {
  const Limits& limits = parts_->runtime.settings.limits;
  parts_->history->on_disk_shortfall(limits.ample_disk() - std::min(bytes, limits.ample_disk()));
  const bool is_low = bytes < limits.min_free_disk;
  if (is_low == std::exchange(parts_->runtime.disk_is_low, is_low)) return;
  if (is_low) {
    log::error({}, "the disk has less free than limits.min_free_disk; new messages are refused");
  } else {
    log::info({}, "the disk has room again; new messages are accepted");
  }
}

void Core::reconfigure(Settings settings) {
  parts_->configure(std::move(settings));
  for (const auto& [id, lane] : parts_->lanes.all()) lane->reconfigure();
  for (const auto& [id, sequence] : parts_->inbound.all()) sequence->wake();
  for (const auto& [id, sequence] : parts_->outbound.all()) sequence->reconfigure();
  parts_->polls.wake_all();
  parts_->history->wake();
}

void Core::stop() {
  parts_->runtime.stopping = true;
  parts_->waiters.wake_all();
}

bool Core::has_stopped() const {
  return parts_->runtime.stopping && parts_->outbox.is_idle() && parts_->waiters.empty() &&
         pending_work() == 0 && !is_committing();
}

void Core::run() { parts_->runtime.scheduler.run(parts_->runtime.now()); }

Instant Core::next_deadline() const { return parts_->runtime.scheduler.next_deadline(); }

std::size_t Core::pending_work() const { return parts_->runtime.batcher.pending(); }

bool Core::is_committing() const { return parts_->runtime.batcher.is_committing(); }

store::Batch Core::seal() { return parts_->runtime.batcher.seal(); }

void Core::on_committed() { parts_->runtime.batcher.committed(); }

bool Core::disk_is_low() const { return parts_->runtime.disk_is_low; }
const Tickets& Core::tickets() const { return parts_->tickets; }

void Core::record(std::vector<store::Write> writes) {
  Batcher& batcher = parts_->runtime.batcher;
  for (store::Write& write : writes) batcher.write(std::move(write));
  batcher.read([](store::Reader&) { return true; }, [](bool) {});
}

void Core::after_commit(std::function<void()> effect) {
  parts_->runtime.batcher.then(std::move(effect));
}

}  // namespace rmproxy::core
