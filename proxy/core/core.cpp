#include "proxy/core/core.h"

#include "base/log.h"
#include "proxy/core/egress/outbox.h"
#include "proxy/core/deliveries/history.h"
#include "proxy/core/destination/inbound_sequences.h"
#include "proxy/core/source/lanes.h"
#include "proxy/core/source/outbound_sequences.h"
#include "proxy/core/egress/polls.h"
#include "proxy/core/ingress/reception.h"
#include "proxy/core/recovery.h"
#include "proxy/core/destination/waiters.h"

namespace rmproxy::core {

Core::Core(Shell& shell, Settings settings, store::Snapshot snapshot)
    : context_(std::make_unique<Context>(shell, std::move(settings), snapshot)) {
  recover(*context_, std::move(snapshot));
}

Core::~Core() = default;

void Core::on_arrival(Arrival&& arrival) {
  context_->courier->trace.on_arrival(arrival);
  receive(*context_, std::move(arrival));
}

void Core::on_hangup(ExchangeId exchange) { context_->waiters->on_hangup(exchange); }

void Core::on_answer(TransmissionId transmission, Answer&& answer) {
  context_->courier->on_answer(transmission, std::move(answer));
  if (context_->stopping && context_->courier->is_idle()) context_->waiters->wake_all();
}

void Core::on_free_disk(std::uint64_t bytes) {
  const Limits& limits = context_->settings.limits;
  context_->history->on_disk_shortfall(limits.ample_disk() - std::min(bytes, limits.ample_disk()));
  const bool is_low = bytes < limits.min_free_disk;
  if (is_low == std::exchange(context_->disk_is_low, is_low)) return;
  if (is_low) {
    log::error({}, "the disk has less free than limits.min_free_disk; new messages are refused");
  } else {
    log::info({}, "the disk has room again; new messages are accepted");
  }
}

void Core::reconfigure(Settings settings) {
  context_->configure(std::move(settings));
  for (const auto& [id, lane] : context_->lanes->all()) lane->reconfigure();
  for (const auto& [id, sequence] : context_->inbound->all()) sequence->wake();
  for (const auto& [id, sequence] : context_->outbound->all()) sequence->reconfigure();
  context_->polls->wake_all();
  context_->history->wake();
}

void Core::stop() {
  context_->stopping = true;
  context_->waiters->wake_all();
}

bool Core::has_stopped() const {
  return context_->stopping && context_->courier->is_idle() && context_->waiters->empty() &&
         pending_work() == 0 && !is_committing();
}

void Core::run() { context_->scheduler.run(context_->now()); }

Instant Core::next_deadline() const { return context_->scheduler.next_deadline(); }

std::size_t Core::pending_work() const { return context_->journal.pending(); }

bool Core::is_committing() const { return context_->journal.is_committing(); }

store::Batch Core::seal() { return context_->journal.seal(); }

void Core::on_committed() { context_->journal.committed(); }

}  // namespace rmproxy::core
