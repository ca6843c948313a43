// Body files that cannot be read, and those that no message claims.
#pragma once

#include <string_view>
#include <vector>

#include "store/database.h"
#include "store/folder.h"

namespace rmproxy::store {

// Empty if the fault is the file's own. One that will pass, such as a lack of memory or of
// descriptors, is thrown as a Failure.
Bytes read_body_or_nothing(const Folder& folder, std::string_view name);

// Moves them to the folder of unclaimed bodies, and says so in the log.
void set_bodies_aside(const Folder& folder, const std::vector<std::filesystem::path>& files);

}  // namespace rmproxy::store
