// The first half of a salvage: gets as much as it can into the tables of a working copy.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "store/sqlite/connection.h"
#include "store/sqlite/redo_entry.h"

namespace rmproxy::store {

class SalvagedTables {
 public:
  // They are then in today's format. Adds a line to `losses` for each part that is beyond reach.
  SalvagedTables(const std::filesystem::path& database, std::vector<std::string>& losses);

  sqlite::Connection& connection() { return *connection_; }

 private:
  void open(const std::filesystem::path& database);
  void run_log(const std::filesystem::path& database);

  std::vector<std::string>& losses_;
  Statements statements_ = repeatable_redo_statements();
  std::unique_ptr<sqlite::Connection> connection_;
};

}  // namespace rmproxy::store
