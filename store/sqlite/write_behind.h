// Makes a batch durable in the redo log, and lets SQLite's tables follow.
//
// A write that is not deferred goes to the tables at once, in a transaction that stays open over
// many batches. A checkpoint commits it, between batches, with a mark of where the log is still
// needed from. Every entry overwrites and none depends on what it finds, so after a crash the log
// is simply run again from that mark. Audit blocks go to their files, which are synced before the
// mark passes them.
//
// Failure: thrown as a Failure. After one in a write, the tables may lack what the log has, so all
//          further work fails too, until the store is opened anew.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "store/audit/appender.h"
#include "store/redo/deferred_rows.h"
#include "store/redo/log.h"
#include "store/redo/witness.h"
#include "store/sqlite/connection.h"
#include "store/sqlite/redo_entry.h"

namespace rmproxy::store {

class WriteBehind {
 public:
  WriteBehind(sqlite::Connection& connection, const std::filesystem::path& database,
              const char* vfs);
  WriteBehind(const WriteBehind&) = delete;
  WriteBehind& operator=(const WriteBehind&) = delete;
  ~WriteBehind();  // Leaves everything in the tables, if it can.

  // Fails unless the tables are as the witness last saw them, or newer. It writes nothing.
  void refuse_mismatch();
  // Finishes the log of an earlier owner, in that owner's format. So it precedes any migration.
  // False if that owner left none. What may have been lost is reported as damage.
  bool recover();
  void start();
  // SQLite will not commit a transaction that has read a damaged page, so it is made again.
  void start_over();
  // For tables that hold everything, or a copy of such: they will open without any log.
  static void detach_log(sqlite::Connection& tables);

  static std::optional<LogMark> read_mark(sqlite::Connection& tables);
  static Statements read_statements(sqlite::Connection& tables);

  // The log stays within `size` bytes, or one batch if that is larger.
  void limit_log(std::uint64_t size) { capacity_ = size; }
  Commit commit(const std::vector<Write>& writes);

  DeferredRows& deferred() { return *deferred_; }
  void flush_audit();
  // Afterwards no transaction is open.
  void checkpoint();
  // For a quiet store: writes some rows out, and gives the log's space back once all are.
  void catch_up();

 private:
  template <typename Work>
  void guarded(const Work& work);
  void begin();
  void run(const Extent& entry);
  void make_room();
  void add_to_audit(const std::vector<Write>& writes, LogPosition record);
  void save_mark(LogPosition first);

  sqlite::Connection& connection_;
  std::filesystem::path database_;
  RedoLog log_;
  std::optional<audit::Appender> audit_;  // Once it has started.
  LogPosition first_unsynced_audit_ = LogPosition::end;
  std::optional<Witness> witness_;  // Once it has started.
  Generation generation_{};
  std::optional<DeferredRows> deferred_;      // Once it has started.
  std::set<Statements> replayed_statements_;  // The connection knows them by their addresses.
  std::uint64_t capacity_ = 0;
  LogPosition first_needed_{};
  std::size_t uncommitted_entries_ = 0;
  std::uint64_t uncommitted_bytes_ = 0;
  bool in_transaction_ = false;
  std::string failure_;
};

}  // namespace rmproxy::store
