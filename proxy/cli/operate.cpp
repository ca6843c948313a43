#include "proxy/cli/operate.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <boost/json/serialize.hpp>
#include <boost/json/value_to.hpp>
#include <fstream>
#include <functional>
#include <limits>
#include <thread>

#include "proxy/admin/access.h"
#include "proxy/cli/output.h"
#include "proxy/cli/remote.h"
#include "proxy/cli/stopped_store.h"
#include "proxy/cli/tables.h"
#include "proxy/config/files.h"
#include "proxy/config/units.h"
#include "store/shared_database.h"

namespace rmproxy::cli {
namespace {

using boost::json::object;

constexpr std::size_t page_size = 500;
constexpr Duration job_poll_period{100};

void print_json(const object& body) { print_line(boost::json::serialize(body)); }

void print_outcome(const Order& order, const object& answer) {
  order.json ? print_json(answer) : print_line(cell(answer, "outcome"));
}

// Returns where to go on from; empty at the end.
std::string for_each_message(const Remote& remote, Parameters query, std::size_t limit,
                             const std::function<void(const object&)>& use) {
  do {
    query["limit"] = std::to_string(std::min(limit, page_size));
    const object page = remote.get({"messages"}, query);
    for (const auto& message : page.at("messages").as_array()) use(message.as_object());
    limit -= std::min(limit, page.at("messages").as_array().size());
    query["after"] = page.at("next").is_null() ? "" : cell(page, "next");
  } while (limit > 0 && !query["after"].empty());
  return query["after"];
}

// The job goes on in the proxy if this is interrupted.
int await_job(const Remote& remote, const Order& order, object job) {
  const bool shows_progress = ::isatty(STDERR_FILENO) != 0;
  while (job.at("state") == "running") {
    if (shows_progress)
      fmt::print(stderr, "{:3.0f}%\r", 100 * job.at("progress").to_number<double>());
    std::this_thread::sleep_for(job_poll_period);
    job = remote.get({"jobs", cell(job, "id")});
  }
  if (job.at("state") != "done") throw Stop(exit_failed, cell(job, "outcome"));
  print_outcome(order, job);
  if (!order.json && !job.at("cause").is_null() && job.at("changed") != 0) {
    print_line(fmt::format("To undo it: rmproxy restore --state discarded --cause '{}'",
                           cell(job, "cause")));
  }
  return 0;
}

// One that is refused does not keep the others from being tried.
int act_on_each(const Order& order, const std::string& collection, const std::string& verb,
                const Parameters& query = {}) {
  const Remote remote(order.where);
  int exit_code = 0;
  for (const std::string& subject : order.subjects) {
    try {
      print_outcome(order, remote.post({collection, subject, verb}, query));
    } catch (const Refused& refused) {
      exit_code = fail({refused.what()});
    }
  }
  return exit_code;
}

// The endpoints and sequences that a search names.
void print_namesakes(const Remote& remote, const std::string& value) {
  const object status = remote.get({"status"});
  for (const auto& endpoint : status.at("endpoints").as_array()) {
    if (cell(endpoint, "name").find(value) == std::string::npos) continue;
    print_line(fmt::format("Endpoint {}: {}", cell(endpoint, "name"), cell(endpoint, "health")));
  }
  const object page = remote.get({"sequences"}, {{"search", value}, {"limit", "10"}});
  for (const auto& sequence : page.at("sequences").as_array()) {
    print_line(fmt::format("Sequence {} of {}, {}: {}, {}", cell(sequence, "id"),
                           cell(sequence, "endpoint"), cell(sequence, "identifier"),
                           cell(sequence, "direction"), cell(sequence, "phase")));
  }
}

Parameters end_of_pause(const Order& order) {
  if (order.pause_for.empty()) return {{"until", order.pause_until}};
  const Duration length = or_stop(config::parse_duration(order.pause_for), exit_usage);
  return {{"seconds", std::to_string(std::chrono::ceil<std::chrono::seconds>(length).count())}};
}

void export_running_store(const Order& order, const std::function<void(const object&)>& use) {
  const Remote remote(order.where);
  const auto fetch_whole = [&](const object& message) {
    try {
      use(remote.get({"messages", cell(message, "id")},
                     {{"body", order.hide_secrets ? "whole" : "exact"}}));
    } catch (const Refused& refused) {
      if (refused.status != 404) throw;  // Else it has left the history since it was listed.
    }
  };
  for_each_message(remote, order.filter, std::numeric_limits<std::size_t>::max(), fetch_whole);
}

}  // namespace

int show_status(const Order& order) {
  const Remote remote(order.where);
  object status = remote.get({"status"});
  const bool has_store = status.at("store").at("failure").is_null();
  status["causes"] = has_store ? remote.get({"causes"}).at("causes") : boost::json::array();
  if (order.json) {
    print_json(status);
  } else {
    print_status(status);
    // Anything but a terminal may end in a mail or a log.
    const bool is_terminal = ::isatty(STDOUT_FILENO) != 0;
    print_line("\nStatus page: " + (is_terminal
                                        ? remote.login_link()
                                        : remote.url() + "/ (\"rmproxy token\" prints its token)"));
  }
  return status.at("healthy").as_bool() ? 0 : exit_unwell;
}

int show_messages(const Order& order) {
  const Remote remote(order.where);
  for (const std::string& id : order.subjects) {
    const object message = remote.get({"messages", id});
    order.json ? print_json(message) : print_message(message);
  }
  if (!order.subjects.empty()) return 0;

  boost::json::array messages;
  const std::string next = for_each_message(remote, order.filter, order.limit,
                                            [&](const object& one) { messages.push_back(one); });
  if (order.json) {
    print_json({{"messages", messages},
                {"next", next.empty() ? boost::json::value() : boost::json::value(next)}});
  } else {
    print_messages(messages);
    if (order.filter.contains("search") && !order.filter.contains("after")) {
      print_namesakes(remote, std::string(trim(order.filter.at("search"))));
    }
    if (!next.empty()) print_line("There may be more: add --after " + next);
  }
  return 0;
}

int show_token(const Order& order) {
  const std::string token = token_of(order.where);
  if (!order.operator_name.empty()) {
    print_line(admin::named_token(token, order.operator_name));
  } else {
    print_line(order.read_only ? admin::read_only_token(token) : token);
  }
  return 0;
}

int act_on_messages(const Order& order) {
  if (order.subjects.empty() == order.filter.empty()) {
    throw Stop(exit_usage, "give either the messages' ids, or --state and any other filter");
  }
  if (order.dry_run && !order.filter.contains("state")) {
    throw Stop(exit_usage, "--dry-run counts the messages of a filter, so give --state");
  }
  if (order.filter.empty()) return act_on_each(order, "messages", order.verb);
  const Remote remote(order.where);
  if (order.verb == "retry" && order.filter.size() == 1 && order.filter.contains("endpoint")) {
    print_outcome(order, remote.post({"endpoints", order.filter.at("endpoint"), "retry"}));
    return 0;
  }
  Parameters query = order.filter;
  if (order.dry_run) query["dry_run"] = "true";
  return await_job(remote, order, remote.post({"messages", order.verb}, query));
}

int resend_message(const Order& order) {
  std::optional<Bytes> envelope;
  if (!order.file.empty()) envelope = Bytes(or_stop(config::read_file(order.file)));
  print_outcome(
      order, Remote(order.where).post({"messages", order.subjects.at(0), "resend"}, {}, envelope));
  return 0;
}

int download_message(const Order& order) {
  const Bytes content = Remote(order.where)
                            .download({"messages", order.subjects.at(0), "content"},
                                      {{"envelope", order.only_envelope ? "true" : ""}});
  ::umask(S_IRWXG | S_IRWXO);  // It may hold secrets.
  std::ofstream file(order.file, std::ios::binary);
  if (!(file << content.view()).flush()) {
    throw Stop(exit_failed, fmt::format("cannot write {}: {}", order.file,
                                        std::generic_category().message(errno)));
  }
  print_outcome(order,
                {{"outcome", fmt::format("wrote {} bytes to {}", content.size(), order.file)}});
  return 0;
}

int reload_settings(const Order& order) {
  try {
    const object answer = Remote(order.where).post({"reload"});
    print_outcome(order, answer);
    if (!order.json)
      print_warnings(boost::json::value_to<std::vector<std::string>>(answer.at("warnings")));
    return 0;
  } catch (const Misconfigured& mistake) {
    throw Stop(exit_failed, fmt::format("the old settings stay: {}", mistake.what()));
  }
}

int act_on_endpoints(const Order& order) {
  return act_on_each(order, "endpoints", order.off ? "untrace" : order.verb, end_of_pause(order));
}

int migrate_store(const Order& order) {
  const Options options = locate(order.where);
  if (options.store_url.empty()) {
    throw Stop(exit_usage, "first set [store] url in the configuration, to say where it goes");
  }
  const auto count = or_stop(store::migrate_to_postgres(options.store_path, options.store_url));
  print_outcome(order,
                {{"messages", count},
                 {"outcome", fmt::format("moved {} messages with their sequences to {}", count,
                                         *store::describe_database(options.store_url))}});
  return 0;
}

int back_up_store(const Order& order) {
  const Remote remote(order.where);
  return await_job(remote, order, remote.post({"backups"}));
}

int export_store(const Order& order) {
  std::size_t left_out = 0;
  const auto print_whole = [&](const object& whole) {
    if (whole.contains("has_secrets") && !order.with_secrets) {
      ++left_out;
    } else {
      print_json(whole);
    }
  };
  const std::optional<int> exit_code = export_stopped_store(order, print_whole);
  if (!exit_code) export_running_store(order, print_whole);
  if (left_out == 0) return exit_code.value_or(0);
  return fail(
      {fmt::format("messages left out because they hold secrets: {}; add --with-secrets to export "
                   "them as they are, or --hide-secrets for a copy that is only to be read",
                   left_out)});
}

}  // namespace rmproxy::cli
