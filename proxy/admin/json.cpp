#include "proxy/admin/json.h"

#include <fmt/format.h>

#include <boost/json/serialize.hpp>
#include <boost/json/value_from.hpp>
#include <boost/nowide/utf/convert.hpp>

#include "proxy/admin/attention.h"
#include "proxy/core/deliveries/deliveries.h"
#include "proxy/core/deliveries/story.h"
#include "proxy/core/runtime/callers.h"
#include "proxy/core/runtime/names.h"
#include "proxy/core/runtime/outgoing.h"
#include "proxy/core/runtime/passed_headers.h"
#include "proxy/secrets/redaction.h"
#include "proxy/security/credentials.h"
#include "proxy/soap/package.h"

namespace rmproxy::admin {
namespace {

namespace json = boost::json;

constexpr std::size_t max_shown_ranges = 64;

json::value time_or_null(Instant time) {
  if (time == never || time == Instant{}) return nullptr;
  return json::string(security::format_date_time(time));
}

// As `check` shows it, without the secrets in its query.
json::value shown_target(const core::EndpointSettings* settings) {
  if (settings == nullptr || !settings->target) return nullptr;
  const auto shown = std::ranges::find(settings->shown, "target", &core::ShownSetting::name);
  return shown == settings->shown.end() ? json::value() : json::value(shown->value);
}

json::object endpoint_json(const core::EndpointView& endpoint, const Period& lately) {
  const core::Totals& totals = endpoint.totals;
  json::object counts;
  for (const store::State state : open_states) counts[core::name_of(state)] = endpoint.count(state);
  const core::EndpointSettings* settings = endpoint.settings.get();
  return {{"name", endpoint.name},
          {"stored_as", endpoint.stored_name},
          {"health", health_of(endpoint)},
          {"path", text_or_null(settings != nullptr ? settings->path : "")},
          {"target", shown_target(settings)},
          {"paused", endpoint.paused},
          {"paused_until", time_or_null(endpoint.pause_ends)},
          {"traced", endpoint.traced},
          {"failing", endpoint.failing},
          {"full", is_full(endpoint)},
          {"counts", std::move(counts)},
          {"backlog", endpoint.backlog},
          {"blocked_lanes", endpoint.stopped_lanes},
          {"totals",
           {{"accepted", totals.accepted},
            {"routed", totals.routed},
            {"refused", totals.refused},
            {"duplicates", totals.duplicates},
            {"attempts", totals.attempts},
            {"redeliveries", totals.redeliveries},
            {"delivered", totals.delivered}}},
          {"accepted_per_second", lately.per_second(lately.accepted)},
          {"delivered_per_second", lately.per_second(lately.delivered)},
          {"oldest_at", time_or_null(endpoint.oldest)},
          {"next_attempt_at", time_or_null(endpoint.next_attempt)},
          {"slow_since", time_or_null(endpoint.slow_since)},
          {"last_error", text_or_null(endpoint.last_error)},
          {"last_error_at", time_or_null(endpoint.last_error_at)}};
}

json::array certificates_json(const Status& status) {
  json::array all;
  for (const WatchedCertificate& each : status.certificates) {
    all.push_back(json::object{{"thumbprint", each.thumbprint},
                               {"subject", each.subject},
                               {"setting", each.setting},
                               {"expires_at", time_or_null(each.expires_at)},
                               {"expired", status.now > each.expires_at}});
  }
  return all;
}

json::value place_in(store::SequenceId sequence, const std::string& identifier,
                     std::uint64_t number) {
  if (sequence == store::SequenceId{}) return nullptr;
  return json::object{
      {"id", id_or_null(sequence)}, {"identifier", text_or_null(identifier)}, {"number", number}};
}

std::string ending_of(const store::Delivery& delivery) {
  const store::Progress& progress = delivery.progress;
  std::string ending(core::name_of(progress.state));
  std::ranges::replace(ending, '_', ' ');
  if (progress.state == store::State::delivered && progress.outbound != store::SequenceId{}) {
    ending = "acknowledged";
  }
  if (progress.attempts == 0) return ending;
  return fmt::format("{}, after {} attempt{}", ending, progress.attempts,
                     progress.attempts == 1 ? "" : "s");
}

json::array texts_of(const std::vector<std::string>& texts) {
  return json::value_from(texts).as_array();
}

std::string summary_of(const Reloaded& reloaded) {
  std::string summary = fmt::format("the settings are reloaded, with {} endpoint{}",
                                    reloaded.endpoints, reloaded.endpoints == 1 ? "" : "s");
  for (const auto& [label, names] :
       {std::pair("added", &reloaded.added), std::pair("removed", &reloaded.removed),
        std::pair("only after a restart", &reloaded.needs_restart)}) {
    if (!names->empty()) summary += fmt::format("; {}: {}", label, fmt::join(*names, ", "));
  }
  return summary;
}

void add_story(json::object& out, const store::Delivery& delivery) {
  std::vector<core::Event> events = core::events_in(delivery.progress.story);
  events.insert(events.begin(), {delivery.origin.accepted_at, "accepted"});
  events.push_back({delivery.progress.changed_at, ending_of(delivery)});
  // One that was delivered may have been resent since.
  if (core::is_final(delivery.progress.state)) {
    std::ranges::stable_sort(events, {}, &core::Event::at);
  }
  json::array story;
  json::array resent_as;
  out["resent_from"] = nullptr;
  for (const core::Event& event : events) {
    story.push_back(json::object{{"at", time_or_null(event.at)},
                                 {"text", event.text},
                                 {"detail", text_or_null(event.detail)}});
    if (const auto old = event.link(core::resent_from_note); old != store::DeliveryId{}) {
      out["resent_from"] = id_or_null(old);
    } else if (const auto fresh = event.link(core::resent_as_note); fresh != store::DeliveryId{}) {
      resent_as.push_back(id_or_null(fresh));
    }
  }
  out["resent_as"] = std::move(resent_as);
  out["story"] = std::move(story);
}

void add_content(json::object& out, const store::Message& message, const Disclosure& disclosure) {
  const http::Headers stored = core::to_headers(message.http_headers);
  const Bytes body =
      core::is_soap(message) ? Bytes(soap::envelope_of(core::payload_of(message))) : message.tail;
  const http::Headers shown = secrets::redacted(stored, disclosure.secrecy);
  const std::string shown_body = secrets::redacted(body, disclosure.body_limit, disclosure.secrecy);
  if (disclosure.is_exact && (shown != stored || trim(shown_body) != trim(body.view()))) {
    out["has_secrets"] = true;
  }
  json::array headers;
  for (const auto& [name, value] : disclosure.is_exact ? stored : shown) {
    headers.push_back(json::object{{"name", name}, {"value", value}});
  }
  out["action"] = text_or_null(message.action);
  out["relates_to"] = text_or_null(message.relates_to);
  out["has_attachments"] = core::is_soap(message) && !message.content_type.empty();
  out["headers"] = std::move(headers);
  out["body"] = disclosure.is_exact ? body.view() : std::string_view(shown_body);
}

}  // namespace

json::object to_json(const Status& status, const Trends& trends) {
  json::array endpoints;
  bool is_well = status.store_failure.empty() && status.store_damage.empty() &&
                 status.reload_failure.empty() && !status.core.disk_is_low &&
                 status.notice_failure.empty() && status.certificates.empty();
  for (const core::EndpointView& endpoint : status.endpoints) {
    endpoints.push_back(endpoint_json(endpoint, trends.lately(endpoint.name)));
    is_well = is_well && health_of(endpoint) == "ok";
  }
  return {{"version", RMPROXY_VERSION},
          {"healthy", is_well},
          {"now", time_or_null(status.now)},
          {"started_at", time_or_null(status.started_at)},
          {"url", status.url},
          {"stopping", status.core.stopping},
          {"reload_failure", text_or_null(status.reload_failure)},
          {"notice_failure", text_or_null(status.notice_failure)},
          {"notified", status.notified ? json::value(to_json(*status.notified)) : json::value()},
          {"certificates", certificates_json(status)},
          {"store",
           {{"failure", text_or_null(status.store_failure)},
            {"damage", texts_of(status.store_damage)},
            {"disk_is_low", status.core.disk_is_low},
            {"free_bytes", status.free_disk},
            {"commits", status.commits}}},
          {"connections", status.connections},
          {"inbound_sequences", status.core.inbound_sequences},
          {"outbound_sequences", status.core.outbound_sequences},
          {"endpoints", std::move(endpoints)}};
}

json::object to_json(const core::ShownSetting& setting) {
  return {{"name", setting.name}, {"value", setting.value}, {"origin", setting.origin}};
}

json::object to_json(const core::SequenceView& sequence) {
  json::array ranges;
  for (const auto& [lower, upper] : sequence.acknowledged.list()) {
    if (ranges.size() < max_shown_ranges) ranges.push_back(json::array{lower, upper});
  }
  const int version = sequence.rm_version;
  return {{"id", id_or_null(sequence.id)},
          {"direction", sequence.outbound ? "outbound" : "inbound"},
          {"carries", sequence.carries_replies ? "replies" : "requests"},
          {"identifier", text_or_null(sequence.identifier)},
          {"endpoint", sequence.endpoint},
          {"caller", core::identity_of(sequence.caller)},
          {"phase", sequence.phase},
          {"version", text_or_null(version == 0 ? "" : fmt::format("1.{}", version % 10))},
          {"created_at", time_or_null(sequence.created_at)},
          {"ranges", std::move(ranges)},
          {"range_count", sequence.acknowledged.list().size()},
          {"highest", sequence.highest},
          {"waiting", sequence.waiting},
          {"next_resend_at", time_or_null(sequence.next_resend)},
          {"last_heard_at", time_or_null(sequence.last_heard)}};
}

json::object to_json(const store::CauseCount& group) {
  return {{"endpoint", group.endpoint},
          {"state", core::name_of(group.state)},
          {"cause", group.cause},
          {"count", group.count},
          {"first", id_or_null(group.first)}};
}

json::object to_json(const Period& period) {
  json::value latency;
  if (period.delivered > 0) {
    latency = static_cast<double>(period.latency.count()) / static_cast<double>(period.delivered);
  }
  return {{"at", time_or_null(period.at)},
          {"accepted_per_second", period.per_second(period.accepted)},
          {"delivered_per_second", period.per_second(period.delivered)},
          {"backlog", period.backlog},
          {"mean_latency_ms", std::move(latency)}};
}

json::object to_json(const Job& job) {
  constexpr std::array states = {"running", "done", "failed", "cancelled"};
  return {{"id", id_or_null(job.id)},
          {"title", job.title},
          {"state", states.at(static_cast<std::size_t>(job.state))},
          {"started_at", time_or_null(job.started_at)},
          {"ended_at", time_or_null(job.ended_at)},
          {"progress", job.progress},
          {"changed", job.changed},
          {"skipped", job.skipped},
          {"may_have_arrived", job.may_have_arrived},
          {"cause", text_or_null(job.cause)},
          {"outcome", text_or_null(job.outcome)},
          {"path", text_or_null(job.path)}};
}

json::object to_json(const Reloaded& reloaded) {
  return {{"outcome", summary_of(reloaded)},
          {"endpoints", reloaded.endpoints},
          {"added", texts_of(reloaded.added)},
          {"removed", texts_of(reloaded.removed)},
          {"needs_restart", texts_of(reloaded.needs_restart)},
          {"warnings", texts_of(reloaded.warnings)}};
}

json::object to_json(const core::RoutingView& routing) {
  json::array subscriptions;
  for (const core::SubscriptionView& each : routing.subscriptions) {
    subscriptions.push_back(json::object{{"subscriber", each.subscriber},
                                         {"type", each.type},
                                         {"filter", text_or_null(each.filter)},
                                         {"conversation", text_or_null(each.step)},
                                         {"matched", each.matched}});
  }
  json::array conversations;
  for (const store::Conversation& each : routing.conversations) {
    conversations.push_back(json::object{{"subscriber", each.endpoint},
                                         {"values", each.correlation},
                                         {"messages", each.messages},
                                         {"started_at", time_or_null(each.started_at)},
                                         {"expires_at", time_or_null(each.expires_at)}});
  }
  return {{"subscriptions", std::move(subscriptions)},
          {"open_conversations", routing.open_conversations},
          {"conversations", std::move(conversations)},
          {"next", text_or_null(routing.next)}};
}

json::object to_json(const store::Delivery& delivery, Instant now) {
  const auto& [progress, origin] = delivery;
  json::array actions;
  for (std::size_t i = 0; i < message_actions.size(); ++i) {
    if (core::obstacle_to(static_cast<core::MessageAction>(i), delivery, now).empty()) {
      actions.emplace_back(message_actions.at(i));
    }
  }
  return {{"id", id_or_null(progress.id)},
          {"endpoint", origin.endpoint},
          {"state", core::name_of(progress.state)},
          {"kind", kind_names.at(static_cast<std::size_t>(origin.kind))},
          {"cause", text_or_null(progress.cause)},
          {"caller", core::identity_of(origin.caller)},
          {"message_id", core::message_id_of(delivery)},
          {"caller_message_id", text_or_null(origin.caller_message_id)},
          {"accepted_at", time_or_null(origin.accepted_at)},
          {"changed_at", time_or_null(progress.changed_at)},
          {"attempts", progress.attempts},
          {"redeliveries", progress.redeliveries},
          {"may_have_arrived", core::may_have_arrived(delivery)},
          {"size", origin.size},
          {"actions", std::move(actions)}};
}

json::object to_json(const core::MessageView& message, Instant now, const Disclosure& disclosure) {
  const store::Delivery& delivery = message.loaded.delivery;
  const auto& [progress, origin] = delivery;
  json::object out = to_json(delivery, now);
  out["inbound"] = place_in(origin.inbound, message.inbound_identifier, origin.inbound_number);
  out["outbound"] =
      place_in(progress.outbound, message.outbound_identifier, progress.outbound_number);
  out["reply"] = id_or_null(progress.reply);
  out["correlation"] = text_or_null(origin.correlation.substr(origin.correlation.find('\n') + 1));
  out["source"] = text_or_null(origin.source);
  out["trail"] = text_or_null(origin.trail);
  out["next_attempt_at"] = time_or_null(message.next_attempt);
  add_story(out, delivery);
  out["can_resend"] = message.loaded.message && core::obstacle_to_resending(delivery).empty();
  out["body"] = nullptr;
  if (const auto& content = message.loaded.message) {
    add_content(out, *content, disclosure_for(message.loaded, disclosure));
  }
  return out;
}

void mend_text(json::value& value) {
  if (json::string* text = value.if_string()) {
    *text = boost::nowide::utf::convert_string<char>(text->begin(), text->end());
  } else if (json::array* items = value.if_array()) {
    for (json::value& item : *items) mend_text(item);
  } else if (json::object* members = value.if_object()) {
    for (auto& member : *members) mend_text(member.value());
  }
}

http::Response json_response(int status, json::value body) {
  mend_text(body);
  return {status, {{"Content-Type", "application/json"}}, {Bytes(json::serialize(body) + '\n')}};
}

http::Response error_response(int status, std::string_view cause) {
  return json_response(status, json::object{{"error", cause}});
}

}  // namespace rmproxy::admin
