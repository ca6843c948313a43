// The store cannot read a sequence's ranges itself, and a row from format 2 has no checksum.
#pragma once

#include "proxy/rm/ranges.h"
#include "store/damage.h"

namespace rmproxy::engine {

inline bool has_readable_ranges(const store::InboundProgress& progress) {
  return rm::Ranges::parse(progress.received).has_value();
}

inline void refuse_unreadable_ranges(const store::Snapshot& snapshot) {
  for (const auto& [record, progress] : snapshot.inbound) {
    if (!has_readable_ranges(progress)) {
      throw store::refusal_for("the ranges of " + record.identifier +
                               " in inbound_progress are damaged");
    }
  }
}

}  // namespace rmproxy::engine
