#include "proxy/admin/api.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "proxy/admin/json.h"
#include "proxy/core/runtime/names.h"
#include "proxy/soap/escape.h"
#include "store/damage.h"

namespace rmproxy::admin {
namespace {

using boost::json::object;

constexpr std::int64_t any_id = std::numeric_limits<std::int64_t>::max();
constexpr std::int64_t default_page_size = 100;
constexpr std::int64_t max_page_size = 1000;
constexpr std::size_t rows_per_step = 200;
constexpr Duration listing_time{50};
constexpr std::size_t shown_body_size = 64 << 10;
constexpr std::size_t shown_causes = 50;
constexpr std::size_t chart_points = 150;
constexpr std::string_view store_is_down = "the store is unavailable; see /api/status";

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

// The enumerator whose number is the place of `word` in `words`.
template <typename Enum>
Enum choice_of(const std::string& word, std::span<const std::string_view> words, int status) {
  const auto found = std::ranges::find(words, word);
  if (found != words.end()) return static_cast<Enum>(found - words.begin());
  std::vector<std::string_view> known(words.begin(), words.end());
  std::erase(known, "");
  throw Refusal(status,
                fmt::format("{} is none of {}", soap::excerpt(word), fmt::join(known, ", ")));
}

// The id in a path such as /api/messages/ID.
template <typename Id>
Id id_in(const Call& call) {
  const std::string& text = call.path.at(2);
  const auto id = parse_integer<std::int64_t>(text);
  if (!id) throw Refusal(404, soap::excerpt(text) + " is not an id, which is a number");
  return static_cast<Id>(*id);
}

store::Filter filter_in(const Call& call, const Aliases& aliases) {
  store::Filter filter{.endpoint = aliases.stored(call.text("endpoint")),
                       .cause = call.text("cause"),
                       .sequence = store::SequenceId{call.number("sequence", 0, 0, any_id)},
                       .value = std::string(trim(call.text("search")))};
  if (std::string state = call.text("state"); !state.empty()) {
    std::ranges::replace(state, '-', '_');
    filter.state = choice_of<store::State>(state, core::state_names, 400);
  }
  return filter;
}

// A misspelt name would otherwise look like an endpoint with nothing to show.
const core::Endpoint* endpoint_called(const core::Console& console, const std::string& name) {
  if (name.empty()) return nullptr;
  if (const core::Endpoint* found = console.endpoint(name)) return found;
  throw Refusal(404, "there is no endpoint " + soap::excerpt(name));
}

store::Delivery with_shown_names(store::Delivery delivery, const Aliases& aliases) {
  delivery.origin.endpoint = aliases.shown(delivery.origin.endpoint);
  delivery.origin.source = aliases.shown(delivery.origin.source);
  return delivery;
}

core::Report report_to(const Call& call) {
  return [call](const core::ActionResult& outcome) {
    using enum core::ActionResult::Kind;
    if (outcome.kind == done) {
      call.reply(object{{"outcome", outcome.text}});
    } else {
      call.refuse(outcome.kind == not_found ? 404 : 409, outcome.text);
    }
  };
}

Job& job_in(const Call& call, const Jobs& jobs) {
  Job* job = jobs.find(id_in<std::uint64_t>(call));
  if (job == nullptr) throw Refusal(404, "there is no such job; a restart forgets them");
  return *job;
}

}  // namespace

std::size_t page_size_in(const Call& call) {
  return call.number("limit", default_page_size, 1, max_page_size);
}

std::span<const Api::Route> Api::routes() {
  static constexpr auto table = std::to_array<Route>({
      {"GET", "api", "", &Api::get_routes, "This list"},
      {"GET", "api/status", "", &Api::get_status, "The proxy, its endpoints and its jobs"},
      {"GET", "api/trends", "endpoint minutes", &Api::get_trends, "Rates, backlog and latency"},
      {"GET", "api/causes", "", &Api::get_causes, "Why messages wait for an operator"},
      {"GET", "api/endpoints/NAME", "", &Api::get_settings, "Its settings and their origins"},
      {"POST", "api/endpoints/NAME/ACTION", "", &Api::act_on_endpoint,
       "pause, resume, retry, trace or untrace"},
      {"GET", "api/sequences", "endpoint after limit", &Api::get_sequences, "A page of sequences"},
      {"POST", "api/sequences/ID/ACTION", "", &Api::act_on_sequence, "retry, close or terminate"},
      {"GET", "api/routing", "after limit", &Api::get_routing,
       "Subscriptions, and a page of open conversations"},
      {"GET", "api/messages", "state endpoint cause sequence search order after limit",
       &Api::get_messages, "A page of messages"},
      {"GET", "api/messages/ID", "body", &Api::get_message, "Its story, headers and body"},
      {"POST", "api/messages/ID/ACTION", "", &Api::act_on_message, "retry, discard or restore"},
      {"POST", "api/messages/ACTION", "state endpoint cause sequence", &Api::act_on_messages,
       "The same for all that match, as a job"},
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
                .free_disk = store.free_disk,
                .commits = store.commits,
                .connections = engine_.server().connections()};
  runner_.with_console([&](const core::Console& console) {
    status.core = console.summary();
    status.endpoints = console.view_endpoints(depth);
  });
  return status;
}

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
  object body = to_json(status(core::Depth::lanes), trends_);
  boost::json::array& jobs = body["jobs"].emplace_array();
  for (const auto& job : jobs_.all()) jobs.push_back(to_json(*job));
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
      causes.resize(std::min(causes.size(), shown_causes));
      for (store::CauseCount& each : causes) each.endpoint = aliases().shown(each.endpoint);
      call.reply(object{{"causes", to_json_array(causes)}});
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
  const store::SequenceId after{call.number("after", 0, 0, any_id)};
  const std::size_t limit = page_size_in(call);
  with_console([&](const core::Console& console) {
    const std::string endpoint = aliases().stored(call.text("endpoint"));
    endpoint_called(console, endpoint);
    auto sequences = console.view_sequences(endpoint, after, limit + 1);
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

struct Api::Listing {
  Call call;
  store::Scan scan;
  std::size_t wanted = 0;
  Instant deadline;
  boost::json::array messages;
};

void Api::get_messages(const Call& call) {
  constexpr std::array<std::string_view, 3> orders = {"", "oldest", "newest"};
  const store::Scan scan{.filter = filter_in(call, aliases()),
                         .newest_first = choice_of<int>(call.text("order"), orders, 400) == 2,
                         .after = store::DeliveryId{call.number("after", 0, 0, any_id)}};
  const std::size_t limit = page_size_in(call);
  with_console(
      [&](const core::Console& console) { endpoint_called(console, scan.filter.endpoint); });
  continue_listing(
      std::make_shared<Listing>(Listing{call, scan, limit, runner_.now() + listing_time}));
}

void Api::continue_listing(const std::shared_ptr<Listing>& listing) {
  auto use = [this, listing](const store::Scanned& found) {
    const Instant now = runner_.now();
    for (const store::Delivery& row : found.matches) {
      listing->messages.push_back(to_json(with_shown_names(row, aliases()), now));
    }
    if (found.next && listing->messages.size() < listing->wanted && now < listing->deadline) {
      listing->scan.after = *found.next;
      loop_.post([this, listing] { continue_listing(listing); });
      return;
    }
    object page{{"messages", nullptr}, {"next", nullptr}};
    page["messages"] = std::move(listing->messages);
    if (found.next) page["next"] = core::to_string(*found.next);
    listing->call.reply(std::move(page));
  };
  listing->scan.limit = std::min(rows_per_step, listing->wanted - listing->messages.size());
  const bool is_up = runner_.with_console(
      [&](const core::Console& console) { console.find_messages(listing->scan, use); });
  if (!is_up) listing->call.refuse(503, store_is_down);
}

void Api::get_message(const Call& call) {
  constexpr std::array<std::string_view, 3> extents = {"", "whole", "exact"};
  const auto id = id_in<store::DeliveryId>(call);
  const int extent = choice_of<int>(call.text("body"), extents, 400);
  Disclosure disclosure{.body_limit = extent == 0 ? shown_body_size : std::string::npos,
                        .is_exact = extent == 2};
  if (disclosure.is_exact && call.role != Role::administrator) {
    throw Refusal(403,
                  "this token is read-only, so it sees messages only with their secrets hidden; "
                  "use body=whole, or export with --hide-secrets");
  }
  disclosure.secrecy = runner_.settings().secrecy;
  auto use = [this, call, id, disclosure](std::optional<core::MessageView> found) {
    if (!found) {
      call.refuse(404, fmt::format("there is no message {}; it may have left the history",
                                   core::to_string(id)));
      return;
    }
    found->loaded.delivery = with_shown_names(std::move(found->loaded.delivery), aliases());
    loop_.offload([call, message = std::move(*found), now = runner_.now(), disclosure] {
      call.reply(to_json(message, now, disclosure));
    });
  };
  with_console([&](const core::Console& console) { console.view_message(id, use); });
}

void Api::act_on_message(const Call& call) {
  const auto id = id_in<store::DeliveryId>(call);
  const auto action = choice_of<core::MessageAction>(call.path.back(), message_actions, 404);
  with_console([&](const core::Console& console) { console.act_on(id, action, report_to(call)); });
}

void Api::act_on_messages(const Call& call) {
  core::Sweep sweep{
      .action = choice_of<core::MessageAction>(call.path.back(), message_actions, 404),
      .filter = filter_in(call, aliases())};
  if (!sweep.filter.state) throw Refusal(400, "say which messages: 'state' is required");
  with_console(
      [&](const core::Console& console) { endpoint_called(console, sweep.filter.endpoint); });
  std::string title = call.path.back() + " messages";
  for (const char* name : {"state", "endpoint", "sequence", "cause"}) {
    if (!call.text(name).empty()) title += fmt::format(", {} {}", name, call.text(name));
  }
  call.reply(to_json(jobs_.start_sweep(std::move(title), std::move(sweep))), 202);
}

void Api::act_on_endpoint(const Call& call) {
  const auto action = choice_of<core::EndpointAction>(call.path.back(), endpoint_actions, 404);
  with_console([&](const core::Console& console) {
    console.act_on(call.path.at(2), action, report_to(call));
  });
}

void Api::act_on_sequence(const Call& call) {
  const auto id = id_in<store::SequenceId>(call);
  const auto action = choice_of<core::SequenceAction>(call.path.back(), sequence_actions, 404);
  with_console([&](const core::Console& console) { console.act_on(id, action, report_to(call)); });
}

void Api::start_backup(const Call& call) {
  if (!runner_.health().failure.empty()) throw Refusal(503, std::string(store_is_down));
  call.reply(to_json(jobs_.start_backup(runner_.settings().limits.min_free_disk)), 202);
}

void Api::get_job(const Call& call) { call.reply(to_json(job_in(call, jobs_))); }

void Api::cancel_job(const Call& call) {
  Job& job = job_in(call, jobs_);
  if (job.state != Job::State::running) throw Refusal(409, "that job has ended");
  job.cancelling = true;
  call.reply(object{{"outcome", fmt::format("job {} stops after its current step", job.id)}});
}

}  // namespace rmproxy::admin
