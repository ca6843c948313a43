// A message with its body file, which may not be readable, and files that no message claims.
#pragma once

#include <string>
#include <vector>

#include "store/folder.h"
#include "store/sqlite/connection.h"

namespace rmproxy::store {

// Null if it is missing or damaged. A fault that will pass, such as a lack of memory or of
// descriptors, is thrown as a Failure. The name of its file, if any, is left in `file`.
std::shared_ptr<const Message> read_message(sqlite::Connection& tables, const Folder& folder,
                                            MessageId id, std::string& file);

// Moves them to the folder of unclaimed bodies, and says so in the log.
void set_bodies_aside(const Folder& folder, const std::vector<std::filesystem::path>& files);

}  // namespace rmproxy::store
