#include "proxy/cli/audit.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/json/serialize.hpp>
#include <functional>
#include <set>

#include "proxy/admin/audit.h"
#include "proxy/admin/json.h"
#include "proxy/cli/output.h"
#include "proxy/cli/remote.h"
#include "proxy/cli/tables.h"
#include "store/audit/file_format.h"

namespace rmproxy::cli {
namespace {

constexpr std::size_t matches_per_call = 500;

using AuditSource = std::function<boost::json::object(const admin::AuditQuestion&)>;

AuditSource files_at(const std::filesystem::path& folder) {
  if (store::audit::files_in(folder).empty()) {
    throw Stop(exit_failed, fmt::format("{} holds no audit trail; name the folder audit of a store",
                                        folder.string()));
  }
  return [folder](const admin::AuditQuestion& question) {
    boost::json::value page = admin::search_audit(*store::audit::open_files(folder), question, {});
    admin::mend_text(page);
    return std::move(page.as_object());
  };
}

AuditSource proxy_at(const Whereabouts& where) {
  return [remote = Remote(where)](const admin::AuditQuestion& question) {
    return remote.get({"audit"},
                      {{"search", question.value},
                       {"after", std::to_string(static_cast<std::int64_t>(question.after))},
                       {"limit", std::to_string(question.limit)}});
  };
}

struct Excerpt {
  boost::json::array entries;  // Oldest first.
  bool has_more = false;
  bool is_enabled = true;
  std::int64_t damaged = 0;
};

// A message whose entries match on two pages is whole on both.
Excerpt read_excerpt(const AuditSource& source, const std::string& value, std::size_t limit) {
  Excerpt excerpt;
  std::set<std::string> seen;
  admin::AuditQuestion question{.value = value};
  do {
    question.limit = std::min(limit, matches_per_call);
    boost::json::object page = source(question);
    for (boost::json::value& entry : page.at("entries").as_array()) {
      if (!seen.insert(cell(entry, "id")).second) continue;
      if (limit > 0 && (value.empty() || !entry.at("matched").is_null())) --limit;
      excerpt.entries.push_back(std::move(entry));
    }
    excerpt.damaged += page.at("damaged").to_number<std::int64_t>();
    excerpt.is_enabled = page["enabled"] != false;
    const auto next = parse_integer<std::int64_t>(cell(page, "next"));
    excerpt.has_more = next.has_value();
    question.after = store::audit::Position{next.value_or(0)};
  } while (excerpt.has_more && limit > 0);
  std::ranges::reverse(excerpt.entries);
  std::ranges::stable_sort(excerpt.entries, {}, [](const auto& each) { return cell(each, "at"); });
  return excerpt;
}

// A line break in a caller's text must not pass for the start of an entry.
std::string on_one_line(const boost::json::value& value) {
  const bool is_plain = value.is_string() && value.get_string().find('\n') == std::string::npos;
  return is_plain ? std::string(value.get_string()) : boost::json::serialize(value);
}

void print_entry(const boost::json::object& entry) {
  const bool is_outcome = entry.contains("attempts");
  const bool has_message = !entry.at("message").is_null();
  print_line(fmt::format("{}  {}{}", cell(entry, "at"), cell(entry, "event"),
                         has_message ? "  message " + cell(entry, "message") : ""));
  std::vector<Row> rows;
  for (const auto& [key, value] : entry) {
    const bool is_in_heading = key == "id" || key == "at" || key == "event" || key == "message";
    const bool is_blank = value.is_null() || value == 0 || value == boost::json::array() ||
                          value == boost::json::object();
    if (is_in_heading || is_blank) continue;
    const bool is_of_reply = is_outcome && key.ends_with("sha256");
    rows.push_back({(is_of_reply ? "reply's " : "") + std::string(key), on_one_line(value)});
  }
  print_columns(rows);
}

}  // namespace

int show_audit(const Order& order) {
  const auto search = order.filter.find("search");
  const std::string value(search == order.filter.end() ? "" : trim(search->second));
  if (search != order.filter.end() && value.empty()) throw Stop(exit_usage, "--search is empty");
  const Excerpt excerpt = read_excerpt(
      order.file.empty() ? proxy_at(order.where) : files_at(order.file), value, order.limit);

  if (order.json) {
    print_line(boost::json::serialize(boost::json::object{
        {"entries", excerpt.entries}, {"more", excerpt.has_more}, {"damaged", excerpt.damaged}}));
  } else {
    if (excerpt.has_more) print_line("There may be older ones; raise --limit to see them.");
    for (const auto& entry : excerpt.entries) print_entry(entry.as_object());
    if (excerpt.entries.empty()) print_line("The audit trail has no such entry.");
  }
  if (!excerpt.is_enabled) print_warnings({"nothing is added to it, as [audit] enabled is false"});
  if (excerpt.damaged == 0) return excerpt.entries.empty() && !value.empty() ? exit_failed : 0;
  print_warnings({"parts of the audit trail are damaged, so entries may be missing"});
  return exit_unwell;
}

}  // namespace rmproxy::cli
