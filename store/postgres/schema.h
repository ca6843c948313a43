// The store's format on PostgreSQL: the tables of sql/schema.h, and what a cluster needs besides.
#pragma once

#include <string>

#include "store/postgres/connection.h"

namespace rmproxy::store::postgres {

// Makes a new connection fit for the store, or fails if the server would not sync a commit. Then
// begins a transaction that keeps other nodes from starting, and brings the schema up to date.
void begin_exclusively(Connection& connection);

// An evicted node's connections are found by this name.
inline std::string session_name_sql(Epoch epoch) {
  return "SET application_name = 'rmproxy node " +
         std::to_string(static_cast<std::int64_t>(epoch)) + "'";
}

}  // namespace rmproxy::store::postgres
