#include "store/sqlite/salvage.h"

#include <fmt/core.h>

#include <ctime>
#include <set>

#include "base/text.h"
#include "store/backup.h"
#include "store/damage.h"
#include "store/sql/database.h"
#include "store/sqlite/audit_filing.h"
#include "store/sqlite/bodies.h"
#include "store/sqlite/database.h"
#include "store/sqlite/salvage_tables.h"
#include "store/sqlite/working_copy.h"

namespace rmproxy::store {
namespace {

constexpr std::size_t salvage_batch_writes = 1000;
constexpr std::size_t salvage_batch_bytes = 4 << 20;
// More ids than can have been given out in the part of a store that was lost.
constexpr std::int64_t ids_to_skip = 1'000'000'000;

class Salvage {
 public:
  Salvage(const Folder& from, std::filesystem::path audit, const Folder& to, Database& target,
          RangesCheck is_readable)
      : is_readable_(is_readable),
        from_(from),
        audit_(std::move(audit)),
        to_(to),
        tables_(from.database_file(), result_.losses),
        target_(target),
        epoch_(target.load().epoch) {}

  Salvaged run() {
    // With batches missing it has gone back in time, just as a backup has.
    if (!result_.losses.empty()) add(Fact{backup_fact, std::to_string(std::time(nullptr))});
    for_each_sound<Lane>([&](const Lane& lane) {
      lanes_.insert(lane.id);
      add(lane);
    });
    for_each_row<Delivery>([&](Delivery delivery) { copy_delivery(std::move(delivery)); });
    copy_sequences<Inbound, InboundProgress>();
    if (result_.losses.empty()) {
      copy_sequences<Outbound, OutboundProgress>();
    } else {
      // A number might be used twice, or never be sent.
      for_each_sound<Outbound>([&](const Outbound& sequence) {
        lose(fmt::format("outbound sequence {}, whose unacknowledged messages will be in doubt",
                         sequence.identifier));
      });
    }
    for_each_sound<Poll>([&](const Poll& poll) { add_shared(poll); });
    for_each_sound<Conversation>([&](const Conversation& each) { add_shared(each); });
    for_each_sound<SecurityRecord>([&](const SecurityRecord& each) { add(each); });
    copy_facts();
    copy_audit_trail();
    list_unclaimed_bodies();
    for (const std::string& finding : reported_damage(from_.path())) {
      lose("whatever this has cost: " + finding);
    }
    flush();
    return std::move(result_);
  }

 private:
  void lose(std::string what) { result_.losses.push_back(std::move(what)); }

  void add(Write write) {
    batch_.push_back(std::move(write));
    if (batch_.size() >= salvage_batch_writes || batch_bytes_ >= salvage_batch_bytes) flush();
  }

  template <typename Record>
  void add_shared(Record record) {
    add(std::make_shared<const Record>(std::move(record)));
  }

  // Not a Failure, which would pass for damage of the store that is being read.
  void flush() {
    const Commit commit = target_.commit(epoch_, std::exchange(batch_, {}));
    if (commit.outcome != Commit::Outcome::committed) throw std::runtime_error(commit.cause);
    batch_bytes_ = 0;
  }

  static bool is_usable(const auto& row) { return !is_damaged(row); }
  bool is_usable(const Checked<InboundProgress>& row) const {
    return !is_damaged(row) && is_readable_(row.record);
  }
  // A damaged one is kept for its body, if that is surely its own and could be sent again.
  bool is_usable(const Delivery& row) {
    const auto& [progress, origin] = row;
    return !is_damaged(row) ||
           (origin.kind == Kind::one_way && word_of(origin.message) == word_of(progress.id) &&
            read_message(origin.message));
  }

  // Leaps ever further to get past a page that cannot be read.
  std::set<std::int64_t> row_ids(const std::string& name) {
    const std::string sql = "SELECT rowid FROM " + name + " NOT INDEXED WHERE rowid > ?1";
    std::set<std::int64_t> ids;
    std::int64_t last = 0;
    for (std::int64_t leap = 0; leap < std::numeric_limits<std::int64_t>::max() / 4;) {
      const std::size_t before = ids.size();
      try {
        sqlite::Query rows = tables_.connection().query_copy(sql);
        for (rows.bind(last + leap); rows.step();) ids.insert(last = rows.read_integer());
        break;
      } catch (const Failure&) {
        if (ids.size() > before) leap = 0;
        if (leap == 0) lose(fmt::format("some rows of {} after number {}", name, last));
        leap += 1 + leap / 8;
      }
    }
    return ids;
  }

  template <typename Row, typename Use>
  void for_each_row(const Use& use) {
    static const std::string sql = select_sql<Row>() + " WHERE rowid = ?1";
    for (const std::int64_t id : row_ids(table<Row>())) {
      std::optional<Row> row;
      try {
        sqlite::Query query = tables_.connection().query(sql.c_str());
        if (query.bind(id).step()) row = read_record<Row>(query);
      } catch (const Failure&) {
        row.reset();
      }
      if (!row || !is_usable(*row)) {
        lose(fmt::format("row {} of {}, which is damaged", id, table<Row>()));
        continue;
      }
      highest_id_ = std::max(highest_id_, id);
      use(std::move(*row));
    }
  }

  template <typename Record, typename Use>
  void for_each_sound(const Use& use) {
    for_each_row<Checked<Record>>([&](const Checked<Record>& row) { use(row.record); });
  }

  std::shared_ptr<const Message> read_message(MessageId id) {
    try {
      std::string file;
      auto message = store::read_message(tables_.connection(), from_, id, file);
      if (message) files_.insert(file);
      return message;
    } catch (const Failure&) {
      return nullptr;
    }
  }

  bool copy_message(MessageId id) {
    if (messages_.contains(id)) return true;
    const std::shared_ptr<const Message> found = read_message(id);
    if (!found) return false;
    Message message = *found;
    const std::size_t size = message.head.size() + message.tail.size();
    if (size >= large_body_size) {
      const auto file = to_.write_body(message.head, message.tail);
      if (!file) throw std::runtime_error(file.error().message);
      message.file = *file;
    }
    batch_bytes_ += size;
    messages_.insert(id);
    add_shared(std::move(message));
    return true;
  }

  static void make_dead_letter(Delivery& delivery, const char* cause) {
    delivery.progress.state = State::dead;
    delivery.progress.queue = QueueId::none;
    delivery.progress.cause = cause;
    delivery.progress.checksum = checksum_of(delivery);
  }

  void copy_delivery(Delivery delivery) {
    const auto& [progress, origin] = delivery;
    if (!copy_message(origin.message) && progress.queue != QueueId::outcomes) {
      return lose(fmt::format("message {} of {}, whose body is damaged or missing",
                              static_cast<std::int64_t>(progress.id), origin.endpoint));
    }
    if (is_damaged(delivery)) {
      lose(fmt::format("the record of message {}, which is damaged; its body is now a dead letter",
                       static_cast<std::int64_t>(progress.id)));
      delivery = {{.id = progress.id, .attempts = 1, .redeliveries = 1},
                  {.message = origin.message,
                   .endpoint = origin.endpoint,
                   .caller = origin.caller,
                   .accepted_at = origin.accepted_at,
                   .size = origin.size,
                   .secret = origin.secret}};
      make_dead_letter(delivery, "its stored record is damaged");
    } else if (progress.queue > QueueId::none && !lanes_.contains(progress.queue)) {
      make_dead_letter(delivery, "the record of its lane is missing");
    }
    ++result_.messages;
    add_shared(std::move(delivery));
  }

  // One without its progress would take its messages for new ones.
  template <typename Record, typename RecordProgress>
  void copy_sequences() {
    std::map<SequenceId, RecordProgress> progress;
    for_each_sound<RecordProgress>([&](const RecordProgress& row) { progress[row.id] = row; });
    for_each_sound<Record>([&](const Record& record) {
      const auto own = progress.find(record.id);
      if (own == progress.end()) {
        return lose(fmt::format("{} sequence {}", table<Record>(), record.identifier));
      }
      add_shared(record);
      add(own->second);
    });
  }

  void copy_facts() {
    for_each_sound<Fact>([&](const Fact& fact) {
      if (fact.id == backup_fact && fact.value.empty()) return;  // It would undo our own mark.
      if (fact.id != "reserved_ids") return add(fact);
      highest_id_ = std::max(highest_id_, parse_integer<std::int64_t>(fact.value).value_or(0));
    });
    add(Fact{"reserved_ids", std::to_string(highest_id_ + ids_to_skip)});
  }

  // What is damaged inside a file stays so, and a search tells of it.
  void copy_audit_trail() {
    namespace fs = std::filesystem;
    if (fs::exists(audit_)) {
      fs::create_directory(to_.audit(), to_.path());
      for (const auto& file : fs::directory_iterator(audit_)) {
        const fs::path name = file.path().filename();
        std::error_code error;
        fs::copy_file(file, to_.audit() / name, error);
        if (error || !sync_path(to_.audit() / name)) {
          lose(fmt::format("some or all of {}/{}", audit_name, name.string()));
        }
      }
      if (!sync_path(to_.audit())) throw std::runtime_error("cannot sync " + to_.audit().string());
    }
    try {
      if (file_audit_blocks(tables_.connection(), to_.audit()) == 0) return;
    } catch (const Failure&) {
      // It is listed below.
    }
    lose("some of the newest entries of the audit trail");
  }

  void list_unclaimed_bodies() {
    if (!std::filesystem::exists(from_.bodies())) return;
    for (const auto& entry : std::filesystem::directory_iterator(from_.bodies())) {
      const std::string name = entry.path().filename();
      if (!files_.contains(name)) lose("bodies/" + name + ", which is part of no sound message");
    }
  }

  RangesCheck is_readable_;
  const Folder& from_;
  std::filesystem::path audit_;  // The original's.
  const Folder& to_;
  Salvaged result_;
  SalvagedTables tables_;
  Database& target_;
  Epoch epoch_;
  std::vector<Write> batch_;
  std::size_t batch_bytes_ = 0;
  std::int64_t highest_id_ = 0;
  std::set<QueueId> lanes_;
  std::set<MessageId> messages_;
  std::set<std::string> files_;
};

// The admin token, the kept WSDLs, and bodies that wait for an operator.
void copy_belongings(const std::filesystem::path& from, const std::filesystem::path& to) {
  for (const char* name : {"admin.token", "wsdl", unclaimed_name}) {
    if (!std::filesystem::exists(from / name)) continue;
    std::filesystem::copy(from / name, to / name, std::filesystem::copy_options::recursive);
  }
}

}  // namespace

Result<Salvaged> salvage(const Folder& from, const std::filesystem::path& to,
                         RangesCheck is_readable) {
  try {
    if (std::filesystem::exists(to) && !std::filesystem::is_empty(to)) {
      return Error{to.string() + " is not empty; name a new folder"};
    }
    const Result<std::shared_ptr<Folder>> folder = Folder::open(to);
    if (!folder) return folder.error();
    const WorkingCopy copy(from, to);
    const Result<std::unique_ptr<Database>> target = open_sqlite(*folder);
    if (!target) return target.error();
    copy_belongings(from.path(), to);
    return Salvage(*copy.folder(), from.audit(), **folder, **target, is_readable).run();
  } catch (const std::runtime_error& failure) {
    return Error{fmt::format("the salvage failed: {}; remove {} before you try again",
                             failure.what(), to.string())};
  }
}

}  // namespace rmproxy::store
