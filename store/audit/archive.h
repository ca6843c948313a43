// Where the audit trail's blocks rest: in files for a single proxy, and in a table for a cluster.
//
// Failure: thrown as a Failure.
// Threads: one at a time, and any, since it shares nothing with the store that is being written.
//          Its calls are slow.
#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "store/database.h"

namespace rmproxy::store::audit {

// Ascends with time. Blocks may share one.
enum class Position : std::int64_t { end = std::numeric_limits<std::int64_t>::max() };

// Lets a block through if it has one of the clues, or may have an entry of one of the messages.
struct Sieve {
  static Sieve for_all() { return {.clues = {""}}; }

  std::vector<std::string> clues;
  std::set<DeliveryId> messages;
};

struct Stretch {
  std::vector<std::pair<Position, std::shared_ptr<const AuditBlock>>> blocks;  // Newest first.
  std::optional<Position> next;  // To go on from; unset at the start of the trail.
  std::size_t damaged = 0;       // Places that could not be read.
};

class Archive {
 public:
  virtual ~Archive() = default;

  // Looks at some megabytes that lie just before that position.
  virtual Stretch read(Position before, const Sieve& sieve) = 0;
  // Removes the oldest, until nothing is older and the rest fits. True if any went for its size.
  virtual bool prune(Instant older_than, std::uint64_t max_size) = 0;
};

// The files in that folder, of which the newest is never pruned.
std::unique_ptr<Archive> open_files(const std::filesystem::path& folder);

}  // namespace rmproxy::store::audit
