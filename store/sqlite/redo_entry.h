// A write as the redo log holds it: the number of an SQL statement, and the values to bind.
//
// Promise: running an entry takes only the list of statements that it was written under, so a
//          later format can finish the log of an earlier one.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "store/database.h"
#include "store/sqlite/connection.h"

namespace rmproxy::store {

using Statements = std::vector<std::string>;

// Those that append_entry() refers to.
const Statements& redo_statements();
// The same, for entries that may have been run before.
Statements repeatable_redo_statements();

void append_entry(std::string& entries, const Write& write);

// Runs each of `entries`. `statements` must live as long as the connection.
void run_entries(sqlite::Connection& connection, const Statements& statements,
                 std::string_view entries);

}  // namespace rmproxy::store
