// What operators ask of the store: searches, a summary of causes, checks and backups.
//
// Promise: nothing here needs an index that an ordinary message would pay for. Each call but
//          find_damage() does a few milliseconds of work, so commits go on between calls.
// Failure: thrown as a Failure.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "store/records.h"

namespace rmproxy::store {

// What is left empty matches everything.
struct Filter {
  std::optional<State> state;
  std::string endpoint;
  std::string cause;  // Or a pattern; see causes.h.
  SequenceId sequence{};
  // A caller's MessageID or Idempotency-Key, a correlation value, or text in the Body. The store
  // reads no XML, so it gives all that may have it.
  std::string value;
};

struct Scan {
  Filter filter;
  bool newest_first = false;
  DeliveryId after{};  // In that order; zero starts at the first.
  std::size_t limit = 1;

  bool comes_before(DeliveryId a, DeliveryId b) const { return newest_first ? a > b : a < b; }
};

struct Scanned {
  std::vector<Delivery> matches;
  std::optional<DeliveryId> next;  // The `after` that goes on; unset at the end.
};

struct CauseCount {
  std::string endpoint;
  State state = State::dead;
  std::string cause;  // Their pattern, if they differ.
  std::uint64_t count = 0;
  DeliveryId first{};
};

struct BackupProgress {
  std::uint64_t copied = 0;  // In pages.
  std::uint64_t total = 0;
  bool finished = false;
};

class Inspection {
 public:
  virtual ~Inspection() = default;

  // It may stop short of the limit, even with no match, and say where to go on.
  virtual Scanned scan(const Scan& scan) = 0;
  // Among the oldest `sample` deliveries in that state, which must be a rare one.
  virtual std::vector<CauseCount> causes(State state, std::size_t sample) = 0;
  virtual DeliveryId newest() = 0;

  // The copy includes what is committed while it is made. It is not synced. No body file is
  // removed until end_backup(), so that those the copy names can be gathered.
  virtual void begin_backup(const std::filesystem::path& file) = 0;
  virtual BackupProgress continue_backup() = 0;
  virtual void end_backup() = 0;

  // A line for each thing that is wrong. It reads the whole store.
  virtual std::vector<std::string> find_damage() = 0;
};

}  // namespace rmproxy::store
