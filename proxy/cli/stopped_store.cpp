#include "proxy/cli/stopped_store.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/json/serialize.hpp>

#include "proxy/admin/json.h"
#include "proxy/admin/matching.h"
#include "proxy/cli/output.h"
#include "proxy/cli/remote.h"
#include "proxy/core/runtime/names.h"
#include "proxy/engine/stored_ranges.h"
#include "proxy/engine/wire.h"
#include "store/audit/search.h"
#include "store/checksum.h"
#include "store/damage.h"
#include "store/inspection.h"
#include "store/sqlite/database.h"
#include "store/sqlite/salvage.h"
#include "store/sqlite/working_copy.h"

namespace rmproxy::cli {
namespace {

constexpr std::size_t rows_per_export_step = 200;

bool has_redo_log(const std::filesystem::path& path) {
  return store::has_content(store::Folder::database_file_in(path).concat(store::redo_suffix));
}

std::shared_ptr<const store::Folder> lock_stopped_store(const std::filesystem::path& path) {
  if (!std::filesystem::exists(store::Folder::database_file_in(path)) && !has_redo_log(path)) {
    throw Stop(exit_failed, "there is no store in " + path.string());
  }
  return or_stop(store::lock_for_reading(path));
}

// An error names the original, which is the one that the operator knows.
Result<std::unique_ptr<store::Database>> open_copy(const store::WorkingCopy& copy,
                                                   const store::Folder& original) {
  auto database = store::open_sqlite(copy.folder());
  if (database) return database;
  std::string cause = database.error().message;
  const std::string place = copy.folder()->path();
  if (const std::size_t at = cause.find(place); at != std::string::npos) {
    cause.replace(at, place.size(), original.path());
  }
  return Error{cause};
}

std::vector<std::string> damage_in(const store::Folder& original) {
  const store::WorkingCopy copy(original, std::filesystem::temp_directory_path());
  const auto database = open_copy(copy, original);
  std::vector<std::string> damage = store::reported_damage(copy.folder()->path());
  try {
    if (!database) throw store::Failure(database.error().message);
    std::ranges::move((*database)->inspection().find_damage(), std::back_inserter(damage));
    engine::refuse_unreadable_ranges((*database)->load());
    if (store::audit::for_each_block(*store::audit::open_files(original.audit()), [](auto&) {}) >
        0) {
      damage.emplace_back("parts of the audit trail are damaged");
    }
  } catch (const store::Failure& failure) {
    damage.emplace_back(failure.what());
  }
  return damage;
}

std::int64_t id_in_filter(Parameters& filter, const std::string& name) {
  const auto id = parse_integer<std::int64_t>(filter[name].empty() ? "0" : filter[name]);
  if (!id) throw Stop(exit_usage, "--" + name + " takes an id, which is a number");
  return *id;
}

std::optional<store::State> state_called(std::string name) {
  if (name.empty()) return std::nullopt;
  std::ranges::replace(name, '-', '_');
  const auto* found = std::ranges::find(core::state_names, name);
  if (found == core::state_names.end()) throw Stop(exit_usage, "there is no state " + name);
  return static_cast<store::State>(found - core::state_names.begin());
}

store::Scan scan_for(Parameters filter) {
  const std::string& order = filter["order"];
  if (!order.empty() && order != "oldest" && order != "newest") {
    throw Stop(exit_usage, "--order is oldest or newest");
  }
  const std::string value(trim(filter["search"]));
  return {.filter = {.state = state_called(filter["state"]),
                     .endpoint = filter["endpoint"],
                     .cause = filter["cause"],
                     .sequence = store::SequenceId{id_in_filter(filter, "sequence")},
                     .value = value},
          .newest_first = order == "newest",
          .after = store::DeliveryId{id_in_filter(filter, "after")},
          .limit = rows_per_export_step};
}

}  // namespace

int check_store(const Order& order) {
  const std::filesystem::path path = locate(order.where).store_path;
  const std::vector<std::string> damage = damage_in(*lock_stopped_store(path));
  if (order.json) {
    print_line(boost::json::serialize(boost::json::object{
        {"sound", damage.empty()}, {"damage", boost::json::array(damage.begin(), damage.end())}}));
  } else {
    for (const std::string& line : damage) print_line(line);
    print_line(
        fmt::format("the store {} is {}", path.string(), damage.empty() ? "sound" : "damaged"));
  }
  return damage.empty() ? 0 : exit_failed;
}

int salvage_store(const Order& order) {
  const std::string& to = order.subjects.at(0);
  const auto salvaged = or_stop(
      store::salvage(*lock_stopped_store(order.where.store), to, engine::has_readable_ranges));
  for (const std::string& loss : salvaged.losses) print_line("not salvaged: " + loss);
  print_line(fmt::format("the new store {} has {} messages", to, salvaged.messages));
  return salvaged.losses.empty() ? 0 : exit_unwell;
}

std::optional<int> export_stopped_store(
    const Order& order, const std::function<void(const boost::json::object&)>& use) {
  if (!order.where.admin.empty()) return std::nullopt;
  const std::filesystem::path path = locate(order.where).store_path;
  if (!store::has_sqlite_store(path) && !has_redo_log(path)) return std::nullopt;
  const auto original = store::lock_for_reading(path);
  if (!original) return std::nullopt;

  const admin::Disclosure disclosure{.body_limit = std::string::npos,
                                     .is_exact = !order.hide_secrets,
                                     .secrecy = locate(order.where).core.secrecy};
  store::Scan scan = scan_for(order.filter);
  const store::WorkingCopy copy(**original, std::filesystem::temp_directory_path());
  const auto database = or_stop(open_copy(copy, **original));
  std::vector<std::string> damage = store::reported_damage(copy.folder()->path());
  for (std::optional next = scan.after; next;) {
    scan.after = *next;
    const store::Scanned scanned = database->inspection().scan(scan);
    for (const store::Delivery& delivery : scanned.matches) {
      const core::MessageView view{
          .loaded = {delivery, database->message(delivery.origin.message)}};
      const std::string& value = scan.filter.value;
      if (!value.empty() && !admin::match_in(view.loaded, value, disclosure.secrecy)) continue;
      const bool lacks_body =
          !view.loaded.message && delivery.progress.queue != store::QueueId::outcomes;
      if (lacks_body || store::is_damaged(delivery)) {
        damage.push_back(
            fmt::format("message {}: its {}", static_cast<std::int64_t>(delivery.progress.id),
                        lacks_body ? "body is damaged or missing" : "record is damaged"));
      }
      boost::json::value shown = admin::to_json(view, engine::calendar_time(), disclosure);
      admin::mend_text(shown);
      use(shown.as_object());
    }
    next = scanned.next;
  }
  for (const std::string& line : damage) fail({line});
  return damage.empty() ? 0 : exit_unwell;
}

}  // namespace rmproxy::cli
