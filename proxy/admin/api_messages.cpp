// The API's paths below /api/messages.
#include <fmt/core.h>

#include <algorithm>

#include "proxy/admin/api.h"
#include "proxy/admin/content.h"
#include "proxy/admin/json.h"
#include "proxy/admin/matching.h"
#include "proxy/admin/parameters.h"
#include "proxy/core/deliveries/evidence.h"
#include "proxy/core/runtime/outgoing.h"
#include "proxy/security/credentials.h"

namespace rmproxy::admin {
namespace {

constexpr std::size_t rows_per_step = 200;
constexpr Duration listing_time{50};
constexpr std::size_t shown_body_size = 64 << 10;

void use_shown_names(store::Origin& origin, const Aliases& aliases) {
  origin.endpoint = aliases.shown(origin.endpoint);
  origin.source = aliases.shown(origin.source);
}

// Those that have `value`, each with where it has it; all if it is empty.
boost::json::array rows_of(core::Candidates candidates, const std::string& value,
                           const core::Settings& settings, Instant now) {
  boost::json::array rows;
  for (store::Loaded& each : candidates.found) {
    std::optional<Match> match;
    if (candidates.names_sequence) {
      match = {"sequence", "the identifier of its sequence"};
    } else if (!value.empty()) {
      match = match_in(each, value, settings.secrecy);
      if (!match) continue;
    }
    use_shown_names(each.delivery.origin, settings.aliases);
    boost::json::object row = to_json(each.delivery, now);
    if (match) row["matched"] = {{"by", match->by}, {"text", match->text}};
    rows.push_back(std::move(row));
  }
  return rows;
}

void require_right_to_secrets(const Call& call) {
  if (call.role == Role::administrator) return;
  throw Refusal(403,
                "this token is read-only, so it sees messages only with their secrets hidden; "
                "use body=whole, or export with --hide-secrets");
}

std::string title_of_sweep(const Call& call) {
  std::string title = call.path.back() + " messages";
  for (const char* name : {"state", "endpoint", "sequence", "cause"}) {
    if (!call.text(name).empty()) title += fmt::format(", {} {}", name, call.text(name));
  }
  return title;
}

}  // namespace

struct Api::Listing {
  Call call;
  store::Scan scan;
  std::size_t wanted = 0;
  Instant deadline;
  boost::json::array messages;
};

void Api::get_messages(const Call& call) {
  if (!call.text("ids").empty()) return get_named_messages(call);
  constexpr std::array<std::string_view, 3> orders = {"", "oldest", "newest"};
  const store::Scan scan{.filter = filter_in(call, aliases()),
                         .newest_first = place_of(call.text("order"), orders, 400) == 2,
                         .after = store::DeliveryId{optional_id_in(call, "after")}};
  const std::size_t limit = page_size_in(call);
  with_console(
      [&](const core::Console& console) { endpoint_called(console, scan.filter.endpoint); });
  continue_listing(
      std::make_shared<Listing>(Listing{call, scan, limit, runner_.now() + listing_time}));
}

void Api::get_named_messages(const Call& call) {
  std::vector<store::DeliveryId> ids;
  for_each_piece(call.text("ids"), ',', [&](std::string_view id) {
    ids.push_back(store::DeliveryId{id_called(id, 400)});
  });
  if (call.parameters.size() > 1 || ids.size() > page_size_in(call)) {
    throw Refusal(400,
                  fmt::format("'ids' takes up to {}, and no other parameter", page_size_in(call)));
  }
  with_console([&](const core::Console& console) {
    console.find_messages(std::move(ids), [this, call](core::Candidates found) {
      call.reply(boost::json::object{
          {"messages", rows_of(std::move(found), {}, runner_.settings(), runner_.now())},
          {"next", nullptr}});
    });
  });
}

void Api::continue_listing(const std::shared_ptr<Listing>& listing) {
  // Bodies may be large, so a worker reads them.
  auto use = [this, listing](core::Candidates found) {
    loop_.offload([this, listing, found = std::move(found), settings = runner_.shared_settings(),
                   now = runner_.now()] {
      std::ranges::move(rows_of(found, listing->scan.filter.value, *settings, now),
                        std::back_inserter(listing->messages));
      loop_.post([this, listing, next = found.next] { end_step(listing, next); });
    });
  };
  listing->scan.limit = std::min(rows_per_step, listing->wanted - listing->messages.size());
  const bool is_up = runner_.with_console(
      [&](const core::Console& console) { console.find_messages(listing->scan, use); });
  if (!is_up) listing->call.refuse(503, store_is_down);
}

void Api::end_step(const std::shared_ptr<Listing>& listing, std::optional<store::DeliveryId> next) {
  if (next && listing->messages.size() < listing->wanted && runner_.now() < listing->deadline) {
    listing->scan.after = *next;
    return continue_listing(listing);
  }
  boost::json::object page{{"messages", nullptr}, {"next", nullptr}};
  page["messages"] = std::move(listing->messages);
  if (next) page["next"] = core::to_string(*next);
  listing->call.reply(std::move(page));
}

void Api::work_on_message(const Call& call, std::function<void(const core::MessageView&)> work,
                          std::string deed) {
  const auto id = id_in<store::DeliveryId>(call);
  auto use = [this, call, id, work = std::move(work), deed = std::move(deed)](
                 const core::Console& console, std::optional<core::MessageView> found) {
    if (!found) {
      call.refuse(404, fmt::format("there is no message {}; it may have left the history",
                                   core::to_string(id)));
      return;
    }
    if (!deed.empty() && found->loaded.message) console.note(deed, &found->loaded.delivery);
    use_shown_names(found->loaded.delivery.origin, aliases());
    loop_.offload([work, message = std::move(*found)] { work(message); });
  };
  with_console([&](const core::Console& console) {
    console.view_message(id, std::bind_front(use, console.used_by(call.operator_name)));
  });
}

void Api::work_on_content(const Call& call, std::function<void(const store::Message&)> work,
                          std::string deed) {
  work_on_message(
      call,
      [call, work = std::move(work)](const core::MessageView& view) {
        if (view.loaded.message) return work(*view.loaded.message);
        call.refuse(409, fmt::format("the body of message {} is no longer kept, or is damaged",
                                     call.path.at(2)));
      },
      std::move(deed));
}

void Api::get_message(const Call& call) {
  constexpr std::array<std::string_view, 3> extents = {"", "whole", "exact"};
  const std::size_t extent = place_of(call.text("body"), extents, 400);
  const Disclosure disclosure{.body_limit = extent == 0 ? shown_body_size : std::string::npos,
                              .is_exact = extent == 2,
                              .secrecy = runner_.settings().secrecy};
  if (disclosure.is_exact) require_right_to_secrets(call);
  work_on_message(
      call,
      [call, now = runner_.now(), disclosure](const core::MessageView& message) {
        call.reply(to_json(message, now, disclosure));
      },
      disclosure.is_exact ? "it is read with its secrets" : "");
}

void Api::download_message(const Call& call) {
  require_right_to_secrets(call);
  const Extent extent = flag_in(call, "envelope") ? Extent::envelope : Extent::whole;
  work_on_content(
      call,
      [call, id = id_in<store::DeliveryId>(call), extent](const store::Message& message) {
        respond(*call.responder, as_download(id, message, extent));
      },
      "it is downloaded");
}

void Api::resend_message(const Call& call) {
  // An empty file must not pass for a wish to change nothing.
  if (call.xml && call.xml->empty()) throw Refusal(400, "the new body is empty");
  auto queue = [this, call, id = id_in<store::DeliveryId>(call)](const store::Message& fresh,
                                                                 const core::Evidence& evidence) {
    const bool is_up = runner_.with_console([&](const core::Console& console) {
      console.used_by(call.operator_name).resend(id, fresh, evidence, report_to(call));
    });
    if (!is_up) call.refuse(503, store_is_down);
  };
  work_on_content(
      call, [this, call, queue, settings = runner_.shared_settings()](const store::Message& old) {
        const soap::Limits& limits = settings->limits.message;
        if (!core::is_soap(old)) return call.refuse(409, "it is no SOAP message");
        Result<store::Message> fresh =
            mended(old, {call.xml.value_or(Bytes()), call.charset}, limits, runner_.folder());
        if (!fresh) return call.refuse(409, fresh.error().message);
        const auto read = soap::read_again(core::payload_of(*fresh), limits);
        loop_.post(
            std::bind_front(queue, std::move(*fresh),
                            read ? core::evidence_of(*read, settings->audit) : core::Evidence{}));
      });
}

void Api::act_on_message(const Call& call) {
  const auto id = id_in<store::DeliveryId>(call);
  const auto action = choice_of<core::MessageAction>(call.path.back(), message_actions, 404);
  with_console([&](const core::Console& console) {
    console.used_by(call.operator_name).act_on(id, action, report_to(call));
  });
}

void Api::act_on_messages(const Call& call) {
  core::Sweep sweep{
      .action = choice_of<core::MessageAction>(call.path.back(), message_actions, 404),
      .filter = filter_in(call, aliases()),
      .as_of = time_in(call, "as_of"),
      .only_counts = flag_in(call, "dry_run"),
      .operator_name = call.operator_name};
  if (!sweep.filter.state) throw Refusal(400, "say which messages: 'state' is required");
  with_console(
      [&](const core::Console& console) { endpoint_called(console, sweep.filter.endpoint); });
  if (sweep.action == core::MessageAction::discard) {
    sweep.cause = "an operator discarded it in the bulk action of " +
                  security::format_date_time(sweep.as_of == never ? runner_.now() : sweep.as_of);
  }
  const Job job = jobs_.start_sweep(title_of_sweep(call), std::move(sweep));
  if (!job.only_counts)
    audit_action(call.operator_name, fmt::format("job {} begins: {}", job.id, job.title));
  call.reply(to_json(job), 202);
}

}  // namespace rmproxy::admin
