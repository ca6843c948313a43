#include "proxy/admin/api.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/log.h"
#include "proxy/admin/json.h"
#include "proxy/admin/parameters.h"
#include "proxy/soap/escape.h"
#include "store/damage.h"

namespace rmproxy::admin {
namespace {

using boost::json::object;

constexpr std::size_t causes_per_state = 20;  // Of one endpoint.
constexpr std::size_t chart_points = 150;

std::vector<std::string_view> pieces_of(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for_each_piece(text, separator, [&](std::string_view piece) { pieces.push_back(piece); });
  return pieces;
}

bool fits(std::string_view pattern, const std::vector<std::string>& path) {
  return std::ranges::equal(pieces_of(pattern, '/'), path,
                            [](std::string_view wanted, const std::string& segment) {
                              return wanted == segment || std::isupper(wanted.front()) != 0;
                            });
}

Instant end_of_pause_in(const Call& call, Instant now) {
  constexpr std::chrono::seconds longest = std::chrono::days(3650);
  Instant end = time_in(call, "until");
  if (!call.text("seconds").empty()) {
    end = std::min(end, now + std::chrono::seconds(call.number("seconds", 0, 1, longest.count())));
  }
  if (end <= now) throw Refusal(400, "the end of a pause must be in the future");
  return end;
}

Job& job_in(const Call& call, const Jobs& jobs) {
  Job* job = jobs.find(id_in<std::uint64_t>(call));
  if (job == nullptr) throw Refusal(404, "there is no such job; a restart forgets them");
  return *job;
}

}  // namespace

core::Report Api::report_to(const Call& call) {
  return [call](const core::ActionResult& outcome) {
    using enum core::ActionResult::Kind;
    if (outcome.kind != done)
      return call.refuse(outcome.kind == not_found ? 404 : 409, outcome.text);
    object answer{{"outcome", outcome.text}};
    if (outcome.made != store::DeliveryId{}) answer["id"] = core::to_string(outcome.made);
    call.reply(std::move(answer));
  };
}

std::span<const Api::Route> Api::routes() {
  static constexpr auto table = std::to_array<Route>({
      {"GET", "api", "", &Api::get_routes, "This list"},
      {"GET", "api/status", "", &Api::get_status, "The proxy, its endpoints and its jobs"},
      {"GET", "api/trends", "endpoint minutes", &Api::get_trends, "Rates, backlog and latency"},
      {"GET", "api/causes", "", &Api::get_causes, "Why messages wait for an operator"},
      {"GET", "api/endpoints/NAME", "", &Api::get_settings, "Its settings and their origins"},
      {"POST", "api/endpoints/NAME/ACTION", "until seconds", &Api::act_on_endpoint,
       "pause (for ever, unless it is given an end), resume, retry, trace or untrace"},
      {"GET", "api/sequences", "endpoint search direction waiting after limit", &Api::get_sequences,
       "A page of sequences"},
      {"POST", "api/sequences/ID/ACTION", "", &Api::act_on_sequence, "retry, close or terminate"},
      {"GET", "api/routing", "after limit", &Api::get_routing,
       "Subscriptions, and a page of open conversations"},
      {"GET", "api/messages", "state endpoint cause sequence search order after limit ids",
       &Api::get_messages, "A page of messages"},
      {"GET", "api/messages/ID", "body", &Api::get_message, "Its story, headers and body"},
      {"GET", "api/messages/ID/content", "envelope", &Api::download_message,
       "All of it as a file, with its secrets and attachments"},
      {"POST", "api/messages/ID/resend", "", &Api::resend_message,
       "Send it as a new message; a body of type application/xml replaces its envelope"},
      {"POST", "api/messages/ID/ACTION", "", &Api::act_on_message, "retry, discard or restore"},
      {"POST", "api/messages/ACTION", "state endpoint cause sequence as_of dry_run",
       &Api::act_on_messages, "The same for all that match, as a job"},
      {"GET", "api/audit", "search after limit", &Api::get_audit,
       "A page of the audit trail, newest first"},
      {"POST", "api/reload", "", &Api::reload, "Read the configuration again, on this node"},
      {"POST", "api/backups", "", &Api::start_backup, "Copy the store, as a job"},
      {"GET", "api/jobs/ID", "", &Api::get_job, "Its progress or outcome"},
      {"POST", "api/jobs/ID/cancel", "", &Api::cancel_job, "Stop it after its current step"},
  });
  return table;
}

Api::Api(net::Loop& loop, engine::Engine& engine)
    : loop_(loop),
      engine_(engine),
      runner_(engine.runner()),
      started_at_(runner_.now()),
      jobs_(loop, runner_),
      sampling_(loop) {
  loop_.post([this] { sample(); });
}

void Api::handle(const Call& call) {
  const auto route = std::ranges::find_if(routes(), [&](const Route& route) {
    return route.method == call.method && fits(route.path, call.path);
  });
  if (route == routes().end()) {
    throw Refusal(404,
                  fmt::format("there is no {} at this path; GET /api lists them", call.method));
  }
  if (call.method != "GET" && call.role != Role::administrator) {
    throw Refusal(403, "this token is read-only");
  }
  // A misspelt filter must not widen a bulk action.
  for (const auto& [name, value] : call.parameters) {
    if (std::ranges::count(pieces_of(route->parameters, ' '), name) == 0) {
      throw Refusal(
          400, fmt::format("there is no parameter {}; this path takes: {}", soap::excerpt(name),
                           route->parameters.empty() ? "none" : route->parameters));
    }
  }
  if (call.xml && !call.xml->empty() && route->serve != &Api::resend_message) {
    throw Refusal(400, "the body must be a JSON object");
  }
  (this->*route->serve)(call);
}

void Api::with_console(const std::function<void(const core::Console&)>& work) {
  if (!runner_.with_console(work)) throw Refusal(503, std::string(store_is_down));
}

Status Api::status(core::Depth depth) {
  const engine::StoreHealth& store = runner_.health();
  Status status{.now = runner_.now(),
                .started_at = started_at_,
                .url = engine_.url(),
                .store_failure = store.failure,
                .store_damage = store::reported_damage(runner_.folder().path()),
                .reload_failure = reload_failure_,
                .notice_failure = notice_failure_,
                .notified = notified_,
                .free_disk = store.free_disk,
                .commits = store.commits,
                .connections = engine_.server().connections()};
  std::ranges::copy_if(
      certificates_, std::back_inserter(status.certificates),
      [&](const WatchedCertificate& each) { return status.now >= each.warn_from; });
  runner_.with_console([&](const core::Console& console) {
    status.core = console.summary();
    status.endpoints = console.view_endpoints(depth);
  });
  return status;
}

object Api::status_json() { return to_json(status(core::Depth::lanes), trends_); }

void Api::sample() {
  const Status now = status(core::Depth::counters);
  if (now.store_failure.empty()) trends_.sample(now.now, now.endpoints);
  jobs_.fail_abandoned();
  sampling_.set(Trends::sampling_period, [this] { sample(); });
}

void Api::get_routes(const Call& call) {
  boost::json::array list;
  for (const Route& route : routes()) {
    list.push_back(object{{"method", route.method},
                          {"path", fmt::format("/{}", route.path)},
                          {"parameters", route.parameters},
                          {"help", route.help}});
  }
  call.reply(object{{"routes", std::move(list)}});
}

void Api::get_status(const Call& call) {
  object body = status_json();
  boost::json::array& jobs = body["jobs"].emplace_array();
  for (const auto& job : jobs_.all()) {
    if (!job->only_counts) jobs.push_back(to_json(*job));
  }
  body["read_only"] = call.role != Role::administrator;
  call.reply(std::move(body));
}

void Api::get_trends(const Call& call) {
  const std::chrono::minutes span(call.number("minutes", 5, 1, 60));
  call.reply(object{
      {"points", to_json_array(trends_.periods(call.text("endpoint"), span, chart_points))}});
}

void Api::get_causes(const Call& call) {
  with_console([&](const core::Console& console) {
    console.view_causes([this, call](std::vector<store::CauseCount> causes) {
      std::map<std::pair<std::string, store::State>, std::size_t> seen;
      boost::json::array commonest;
      for (store::CauseCount& each : causes) {
        each.endpoint = aliases().shown(each.endpoint);
        if (++seen[{each.endpoint, each.state}] <= causes_per_state)
          commonest.push_back(to_json(each));
      }
      call.reply(object{{"causes", std::move(commonest)}});
    });
  });
}

void Api::get_settings(const Call& call) {
  with_console([&](const core::Console& console) {
    const core::Endpoint& endpoint = *endpoint_called(console, aliases().stored(call.path.at(2)));
    call.reply(object{{"name", endpoint.shown_name},
                      {"settings", to_json_array(endpoint.settings().shown)}});
  });
}

void Api::get_sequences(const Call& call) {
  constexpr std::array<std::string_view, 3> directions = {"", "inbound", "outbound"};
  const store::SequenceId after{optional_id_in(call, "after")};
  const std::size_t limit = page_size_in(call);
  core::SequenceFilter filter{.endpoint = aliases().stored(call.text("endpoint")),
                              .search = std::string(trim(call.text("search"))),
                              .has_waiting = flag_in(call, "waiting")};
  if (const std::size_t direction = place_of(call.text("direction"), directions, 400)) {
    filter.outbound = direction == 2;
  }
  with_console([&](const core::Console& console) {
    endpoint_called(console, filter.endpoint);
    auto sequences = console.view_sequences(filter, after, limit + 1);
    for (core::SequenceView& each : sequences) each.endpoint = aliases().shown(each.endpoint);
    boost::json::value next;
    if (sequences.size() > limit) {
      sequences.pop_back();
      next = core::to_string(sequences.back().id);
    }
    call.reply(object{{"sequences", to_json_array(sequences)}, {"next", std::move(next)}});
  });
}

void Api::get_routing(const Call& call) {
  const std::size_t limit = page_size_in(call);
  with_console([&](const core::Console& console) {
    call.reply(to_json(console.view_routing(call.text("after"), limit)));
  });
}

void Api::act_on_endpoint(const Call& call) {
  const auto action = choice_of<core::EndpointAction>(call.path.back(), endpoint_actions, 404);
  const Instant until = end_of_pause_in(call, runner_.now());
  if (until != never && action != core::EndpointAction::pause) {
    throw Refusal(400, "only a pause has an end");
  }
  with_console([&](const core::Console& console) {
    console.used_by(call.operator_name).act_on(call.path.at(2), action, until, report_to(call));
  });
}

void Api::act_on_sequence(const Call& call) {
  const auto id = id_in<store::SequenceId>(call);
  const auto action = choice_of<core::SequenceAction>(call.path.back(), sequence_actions, 404);
  with_console([&](const core::Console& console) {
    console.used_by(call.operator_name).act_on(id, action, report_to(call));
  });
}

void Api::reload(const Call& call) {
  log::info({}, "operator: a reload is asked for");
  audit_action(call.operator_name, "a reload is asked for");
  reload_([call](const Result<Reloaded>& outcome) {
    if (outcome) return call.reply(to_json(*outcome));
    call.refuse(409, "the old settings stay: " + outcome.error().message);
  });
}

void Api::start_backup(const Call& call) {
  if (!runner_.health().failure.empty()) throw Refusal(503, std::string(store_is_down));
  const Job job = jobs_.start_backup(runner_.settings().limits.min_free_disk);
  audit_action(call.operator_name, fmt::format("job {} begins: {}", job.id, job.title));
  call.reply(to_json(job), 202);
}

void Api::get_job(const Call& call) { call.reply(to_json(job_in(call, jobs_))); }

void Api::cancel_job(const Call& call) {
  Job& job = job_in(call, jobs_);
  if (job.state != Job::State::running) throw Refusal(409, "that job has ended");
  job.cancelling = true;
  audit_action(call.operator_name, fmt::format("job {} is cancelled", job.id));
  call.reply(object{{"outcome", fmt::format("job {} stops after its current step", job.id)}});
}

}  // namespace rmproxy::admin
