#include "store/sqlite/audit_filing.h"

#include "store/audit/appender.h"
#include "store/sql/database.h"

namespace rmproxy::store {

std::size_t file_audit_blocks(sqlite::Connection& tables, const std::filesystem::path& folder) {
  static const std::string sql = select_sql<Checked<AuditBlock>>() + " ORDER BY id";
  audit::Appender files(folder);
  std::size_t count = 0;
  std::size_t lost = 0;
  for (sqlite::Query rows = tables.query(sql.c_str()); rows.step(); ++count) {
    const auto row = read_record<Checked<AuditBlock>>(rows);
    if (files.holds(row.record.id)) continue;
    if (is_damaged(row)) {
      ++lost;
    } else {
      files.add(row.record);
    }
  }
  files.sync();
  if (count > 0) tables.execute("DELETE FROM audit");
  return lost;
}

}  // namespace rmproxy::store
