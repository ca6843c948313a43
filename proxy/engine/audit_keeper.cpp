#include "proxy/engine/audit_keeper.h"

#include "base/log.h"
#include "store/postgres/audit_archive.h"

namespace rmproxy::engine {
namespace {

constexpr Duration file_pruning_period = std::chrono::seconds(5);
// A table's size is found by reading it.
constexpr Duration table_pruning_period = std::chrono::minutes(5);
// Up to this part of a disk that is short of room, the trail gives way to nothing.
constexpr std::uint64_t disk_per_sure_byte = 10;

}  // namespace

AuditKeeper::AuditKeeper(net::Loop& loop, Runner& runner, std::string database_url)
    : loop_(loop), runner_(runner), database_url_(std::move(database_url)), pruning_(loop) {
  prune_later();
}

void AuditKeeper::with_archive(std::function<void(store::audit::Archive&)> work,
                               std::function<void(const Error&)> on_failure) {
  auto use = [url = database_url_, folder = runner_.folder().audit(), work = std::move(work),
              on_failure = std::move(on_failure)] {
    try {
      work(*(url.empty() ? store::audit::open_files(folder) : store::audit::open_table(url)));
    } catch (const std::runtime_error& failure) {
      on_failure({failure.what()});
    }
  };
  // While the store is down, what has reached the trail can still be read, and room be made.
  runner_.with_database([](store::Database& database) { database.flush_audit(); });
  runner_.after_database([this, use = std::move(use)] { loop_.offload(use); });
}

void AuditKeeper::prune_later() {
  pruning_.set(database_url_.empty() ? file_pruning_period : table_pruning_period,
               [this] { prune(); });
}

// A proxy that refused all messages for the sake of its trail would do so for months.
std::uint64_t AuditKeeper::room() const {
  const core::Settings& settings = runner_.settings();
  if (!database_url_.empty() || runner_.health().free_disk >= settings.limits.ample_disk()) {
    return settings.audit.max_size;
  }
  std::error_code unknown;  // Then the capacity is the largest number.
  const std::uint64_t capacity = std::filesystem::space(runner_.folder().path(), unknown).capacity;
  return std::min(settings.audit.max_size, capacity / disk_per_sure_byte);
}

void AuditKeeper::prune() {
  const auto conclude = [this](bool was_too_large, std::uint64_t size) {
    if (was_too_large && !std::exchange(has_warned_of_size_, true)) {
      log::warning({},
                   "the audit trail has reached {} MiB, so its oldest entries go before [audit] "
                   "keep is up; raise [audit] max_size, or give it more disk",
                   size >> 20);
    }
    prune_later();
  };
  with_archive(
      [this, conclude, older_than = runner_.now() - runner_.settings().audit.keep,
       size = room()](store::audit::Archive& archive) {
        loop_.post(std::bind_front(conclude, archive.prune(older_than, size), size));
      },
      [this](const Error& error) {
        log::warning({}, "the audit trail was not pruned: {}", error.message);
        loop_.post([this] { prune_later(); });
      });
}

}  // namespace rmproxy::engine
