// What becomes of damage. Where going on would make it worse the store is refused; otherwise it is
// written down in the store's folder, and needs attention until an operator removes that file.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "store/database.h"

namespace rmproxy::store {

inline constexpr const char* damage_report_name = "damage.txt";
// The folder for body files that no message claims and no crash explains.
inline constexpr const char* unclaimed_name = "unclaimed";

// Adds the remedy to `cause`.
Failure refusal_for(std::string_view cause);

// Synced, or else thrown as a Failure. A finding that is there already is not repeated.
void report_damage(const std::filesystem::path& folder, const std::string& finding);
std::vector<std::string> reported_damage(const std::filesystem::path& folder);

}  // namespace rmproxy::store
