#include "proxy/core/console.h"

#include <algorithm>
#include <array>

#include "proxy/core/parts.h"
#include "proxy/soap/escape.h"

namespace rmproxy::core {
namespace {

constexpr std::size_t cause_sample = 2000;
constexpr Duration slow_answer{30'000};

bool is_slow(const Delivery& delivery, Instant now) {
  const EndpointSettings& settings = delivery.endpoint().settings();
  const Duration long_time = delivery.is_request()
                                 ? settings.reply_timeout
                                 : std::min(slow_answer, settings.delivery_timeout / 4);
  return delivery.state() == State::sending && now - delivery.progress.changed_at >= long_time;
}

void add_lane(const Lane& lane, Instant now, EndpointView& view) {
  const Delivery* oldest = lane.oldest();
  if (oldest == nullptr) return;
  view.oldest = std::min(view.oldest, oldest->origin.accepted_at);
  if (is_concluded(oldest->state())) {
    ++view.stopped_lanes;
  } else if (is_slow(*oldest, now)) {
    view.slow_since = std::min(view.slow_since, oldest->progress.changed_at);
  } else if (oldest->state() == State::queued && lane.next_attempt() > now) {
    view.next_attempt = std::min(view.next_attempt, lane.next_attempt());
  }
}

SequenceView view_of(const InboundSequence& sequence) {
  constexpr std::array<std::string_view, 3> phases = {"open", "closed", "terminated"};
  const store::Inbound& record = sequence.record();
  const rm::Destination& destination = sequence.destination();
  return {.id = record.id,
          .carries_replies = record.role != store::InboundRole::requests,
          .identifier = record.identifier,
          .endpoint = record.endpoint,
          .caller = record.caller,
          .phase = phases.at(static_cast<std::size_t>(destination.phase())),
          .rm_version = record.rm_version,
          .created_at = record.created_at,
          .acknowledged = destination.received(),
          .highest = destination.received().highest(),
          .waiting = sequence.held(),
          .last_heard = sequence.last_heard()};
}

SequenceView view_of(const OutboundSequence& sequence, Instant now) {
  constexpr std::array<std::string_view, 5> phases = {"open", "draining", "closing", "terminating",
                                                      "terminated"};
  const store::Outbound& record = sequence.record();
  SequenceView view{.id = record.id,
                    .outbound = true,
                    .carries_replies = !record.address.empty(),
                    .identifier = record.identifier,
                    .endpoint = record.endpoint,
                    .caller = record.caller,
                    .phase = "creating",
                    .rm_version = record.rm_version,
                    .created_at = record.created_at,
                    .waiting = sequence.unsettled()};
  if (const rm::Source* source = sequence.source()) {
    view.phase = phases.at(static_cast<std::size_t>(source->phase()));
    view.acknowledged = source->acknowledged();
    view.highest = source->progress().numbered;
    view.next_resend = std::max(now, source->next_resend());
  }
  return view;
}

SequenceId sequence_called(const Parts& parts, const std::string& identifier) {
  if (const InboundSequence* sequence = parts.inbound.find(identifier)) return sequence->id();
  for (const auto& [id, sequence] : parts.outbound.all()) {
    if (sequence->record().identifier == identifier) return id;
  }
  return {};
}

// The delivery whose id, MessageID or ticket is the value that `filter` asks for.
std::optional<store::Delivery> named_by(store::Reader& reader, const store::Filter& filter) {
  std::optional<DeliveryId> id = id_in_message_id(filter.value);
  if (!id) id = id_in_ticket(filter.value);
  std::optional<store::Delivery> row = id ? reader.delivery(*id) : std::nullopt;
  if (!row || filter.state.value_or(row->progress.state) != row->progress.state ||
      (!filter.endpoint.empty() && filter.endpoint != row->origin.endpoint) ||
      (!filter.cause.empty() && filter.cause != row->progress.cause)) {
    return std::nullopt;
  }
  const bool is_named = filter.value == to_string(*id) || filter.value == message_id_of(*row) ||
                        is_same_secret(filter.value, ticket_of(*row));
  return is_named ? row : std::nullopt;
}

store::Scanned search(store::Reader& reader, const store::Scan& scan) {
  std::optional<store::Delivery> named = named_by(reader, scan.filter);
  if (!named) return reader.inspection().scan(scan);

  // A bare number may be a value in other messages too.
  const DeliveryId id = named->progress.id;
  store::Scanned found;
  if (scan.filter.value == to_string(id)) found = reader.inspection().scan(scan);
  std::erase_if(found.matches, [&](const store::Delivery& row) { return row.progress.id == id; });
  if (scan.after == DeliveryId{}) found.matches.insert(found.matches.begin(), std::move(*named));
  return found;
}

}  // namespace

Summary Console::summary() const {
  return {parts_.runtime.disk_is_low, parts_.runtime.stopping, parts_.inbound.all().size(),
          parts_.outbound.all().size()};
}

const Endpoint* Console::endpoint(const std::string& stored_name) const {
  const auto found = parts_.runtime.endpoints.find(stored_name);
  return found == parts_.runtime.endpoints.end() ? nullptr : &found->second;
}

std::vector<EndpointView> Console::view_endpoints(Depth depth) const {
  std::map<const Endpoint*, EndpointView> of_lanes;
  if (depth == Depth::lanes) {
    const Instant now = parts_.runtime.now();
    for (const auto& [id, lane] : parts_.lanes.all()) {
      if (!lane->is_empty()) add_lane(*lane, now, of_lanes[&lane->endpoint()]);
    }
    for (const auto& [id, sequence] : parts_.inbound.all()) {
      const Delivery* held = sequence->first_held();
      if (held == nullptr || held->state() != State::held) continue;
      Instant& oldest = of_lanes[&sequence->endpoint()].oldest;
      oldest = std::min(oldest, held->origin.accepted_at);
    }
  }
  std::map<std::string_view, std::shared_ptr<const EndpointSettings>> configured;
  for (const auto& settings : parts_.runtime.settings.endpoints)
    configured[settings->name] = settings;

  std::vector<EndpointView> views;
  for (const auto& [name, endpoint] : parts_.runtime.endpoints) {
    if (!endpoint.is_configured() && endpoint.counts == store::StateCounts{}) continue;
    EndpointView& view = views.emplace_back(of_lanes[&endpoint]);
    view.name = endpoint.shown_name;
    view.stored_name = name;
    view.settings = configured[name];
    view.paused = endpoint.paused;
    view.traced = endpoint.traced;
    view.failing = endpoint.failing;
    view.last_error = endpoint.last_error;
    view.last_error_at = endpoint.last_error_at;
    view.counts = endpoint.counts;
    view.backlog = endpoint.backlog();
    view.totals = endpoint.totals;
    view.latencies = endpoint.latencies;
  }
  std::ranges::sort(views, {}, &EndpointView::name);
  return views;
}

std::vector<SequenceView> Console::view_sequences(const std::string& endpoint, SequenceId after,
                                                  std::size_t limit) const {
  std::set<SequenceId> first;
  const auto consider = [&](const auto& sequences) {
    for (const auto& [id, sequence] : sequences) {
      if (id <= after || (first.size() == limit && id > *first.rbegin())) continue;
      if (endpoint.empty() || sequence->record().endpoint == endpoint) first.insert(id);
      if (first.size() > limit) first.erase(std::prev(first.end()));
    }
  };
  consider(parts_.inbound.all());
  consider(parts_.outbound.all());

  std::vector<SequenceView> views;
  for (const SequenceId id : first) {
    const InboundSequence* inbound = parts_.inbound.find(id);
    views.push_back(inbound != nullptr ? view_of(*inbound)
                                       : view_of(*parts_.outbound.find(id), parts_.runtime.now()));
  }
  return views;
}

void Console::find_messages(store::Scan scan, std::function<void(store::Scanned)> use) const {
  store::Filter& filter = scan.filter;
  if (!filter.value.empty()) {
    if (const SequenceId named = sequence_called(parts_, filter.value); named != SequenceId{}) {
      filter.sequence = named;
      filter.value.clear();
    }
    filter.escaped_value = soap::escaped(filter.value);
  }
  parts_.runtime.batcher.read(
      [scan = std::move(scan)](store::Reader& reader) { return search(reader, scan); },
      [&parts = parts_, use = std::move(use)](store::Scanned found) {
        // Not every attempt is worth a write, so memory may know more.
        for (store::Delivery& row : found.matches) {
          if (const DeliveryPtr live = parts.deliveries.in_memory(row.progress.id)) {
            row.progress = live->progress;
          }
        }
        use(std::move(found));
      });
}

void Console::view_message(DeliveryId id,
                           std::function<void(std::optional<MessageView>)> use) const {
  parts_.deliveries.with(
      id, Deliveries::Need::message,
      [&parts = parts_, use = std::move(use)](const DeliveryPtr& delivery) {
        if (!delivery) {
          use(std::nullopt);
          return;
        }
        MessageView view{{*delivery, delivery->message()}};
        if (const InboundSequence* inbound = parts.inbound.find(delivery->origin.inbound)) {
          view.inbound_identifier = inbound->record().identifier;
        }
        if (const OutboundSequence* outbound = parts.outbound.find(delivery->progress.outbound)) {
          view.outbound_identifier = outbound->record().identifier;
          if (delivery->state() == State::unacknowledged) {
            view.next_attempt = view_of(*outbound, parts.runtime.now()).next_resend;
          }
        }
        const Lane* lane = parts.lanes.find(delivery->progress.queue);
        if (lane != nullptr && lane->oldest() == delivery.get() &&
            delivery->state() == State::queued && lane->next_attempt() > parts.runtime.now()) {
          view.next_attempt = lane->next_attempt();
        }
        use(std::move(view));
      });
}

void Console::view_causes(std::function<void(std::vector<store::CauseCount>)> use) const {
  parts_.runtime.batcher.read(
      [](store::Reader& reader) {
        std::vector<store::CauseCount> all;
        for (const State state : {State::in_doubt, State::dead, State::unmatched}) {
          std::ranges::move(reader.inspection().causes(state, cause_sample),
                            std::back_inserter(all));
        }
        std::ranges::stable_sort(all, std::greater(), &store::CauseCount::count);
        return all;
      },
      std::move(use));
}

RoutingView Console::view_routing(const std::string& after, std::size_t limit) const {
  const auto& open = parts_.box.conversations().all();
  RoutingView view{.open_conversations = open.size()};
  for (const routing::Subscription& each : parts_.box.subscriptions().all()) {
    view.subscriptions.push_back({.subscriber = each.subscriber,
                                  .type = each.type,
                                  .filter = each.filter ? each.filter->text() : std::string(),
                                  .step = routing::name_of(each.step),
                                  .matched = parts_.box.times_matched(each)});
  }

  const std::size_t space = after.find(' ');  // An endpoint's name has none.
  auto entry = open.upper_bound({after.substr(0, space), after.substr(space + 1)});
  for (; entry != open.end() && view.conversations.size() < limit; ++entry) {
    view.conversations.push_back(entry->second);
  }
  if (entry != open.end()) {
    view.next = view.conversations.back().endpoint + ' ' + view.conversations.back().correlation;
  }
  for (store::Conversation& each : view.conversations) {
    each.endpoint = parts_.runtime.settings.aliases.shown(each.endpoint);
  }
  return view;
}

}  // namespace rmproxy::core
