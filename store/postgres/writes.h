// A batch as a few statements, each with an array for every column. A statement for each row
// would cost the server several times as much.
#pragma once

#include <string>
#include <vector>

#include "store/postgres/connection.h"

namespace rmproxy::store::postgres {

// The effect is that of applying them in order. It waits for them, and for all that was queued.
void send_writes(Connection& connection, const std::vector<Write>& writes,
                 bool (*is_left_out)(const Write&) = nullptr);

// Inserts the rows that the arrays ?1 to ?`count` make.
std::string insert_arrays_sql(const std::string& table, const std::string& columns,
                              std::size_t count);

// Rows go to the server in statements of about this size.
inline constexpr std::size_t statement_size = 4 << 20;

}  // namespace rmproxy::store::postgres
