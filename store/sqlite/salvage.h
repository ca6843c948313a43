// Makes a sound store of all that can be read in a damaged one, which it does not change.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "base/result.h"
#include "store/folder.h"
#include "store/records.h"

namespace rmproxy::store {

struct Salvaged {
  std::uint64_t messages = 0;
  std::vector<std::string> losses;  // A line for each thing that is not in the new store.
};

using RangesCheck = bool (*)(const InboundProgress&);

// `to` must be empty or not exist.
Result<Salvaged> salvage(const Folder& from, const std::filesystem::path& to,
                         RangesCheck is_readable);

}  // namespace rmproxy::store
