#include "proxy/core/console.h"

#include <algorithm>
#include <array>

#include "proxy/core/parts.h"
#include "proxy/core/runtime/callers.h"

namespace rmproxy::core {
namespace {

constexpr std::size_t cause_sample = 2000;
constexpr Duration slow_answer{30'000};

Duration long_wait_for(const Delivery& delivery) {
  const EndpointSettings& settings = delivery.endpoint().settings();
  const Duration for_answer = delivery.is_request()
                                  ? settings.reply_timeout
                                  : std::min(slow_answer, settings.delivery_timeout / 4);
  if (delivery.state() != State::unacknowledged) return for_answer;
  return std::max(for_answer, 2 * settings.policy.acknowledgement_interval);
}

// Since when the head of a lane has been waiting for its target; never if it waits for another.
Instant waiting_since(const Lane& lane, const Delivery& head, Instant now) {
  const Instant changed_at = head.progress.changed_at;
  if (head.state() == State::sending) return changed_at;
  if (!lane.endpoint().is_sending() || lane.record().kind == store::LaneKind::callbacks)
    return never;
  if (head.state() == State::unacknowledged) return changed_at;
  // One that waits its turn is in no trouble while others get through.
  return lane.next_attempt() > now ? never : std::max(changed_at, lane.endpoint().last_headway);
}

void add_lane(const Lane& lane, Instant now, EndpointView& view) {
  const Delivery* oldest = lane.oldest();
  if (oldest == nullptr) return;
  view.oldest = std::min(view.oldest, oldest->origin.accepted_at);
  if (is_concluded(oldest->state())) {
    ++view.stopped_lanes;
  } else if (const Instant since = waiting_since(lane, *oldest, now);
             since <= now - long_wait_for(*oldest)) {
    view.slow_since = std::min(view.slow_since, since);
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
    view.acknowledged = source->ever_acknowledged();
    view.highest = source->progress().numbered;
    view.next_resend = std::max(now, source->next_resend());
  }
  return view;
}

std::size_t waiting_on(const InboundSequence& sequence) { return sequence.held(); }
std::size_t waiting_on(const OutboundSequence& sequence) { return sequence.unsettled(); }

template <typename Sequence>
bool passes(const Sequence& sequence, const SequenceFilter& filter) {
  const auto& record = sequence.record();
  const auto has_it = [&](std::string_view text) {
    return text.find(filter.search) != std::string_view::npos;
  };
  return (filter.endpoint.empty() || record.endpoint == filter.endpoint) &&
         (!filter.has_waiting || waiting_on(sequence) > 0) &&
         (has_it(record.identifier) || has_it(sequence.endpoint().shown_name) ||
          has_it(identity_of(record.caller)) || to_string(record.id) == filter.search);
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
    view.pause_ends = endpoint.pause_ends;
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

std::vector<SequenceView> Console::view_sequences(const SequenceFilter& filter, SequenceId after,
                                                  std::size_t limit) const {
  std::set<SequenceId> first;
  const auto consider = [&](const auto& sequences) {
    for (const auto& [id, sequence] : sequences) {
      if (id <= after || (first.size() == limit && id > *first.rbegin())) continue;
      if (passes(*sequence, filter)) first.insert(id);
      if (first.size() > limit) first.erase(std::prev(first.end()));
    }
  };
  if (filter.outbound != true) consider(parts_.inbound.all());
  if (filter.outbound != false) consider(parts_.outbound.all());

  std::vector<SequenceView> views;
  for (const SequenceId id : first) {
    const InboundSequence* inbound = parts_.inbound.find(id);
    views.push_back(inbound != nullptr ? view_of(*inbound)
                                       : view_of(*parts_.outbound.find(id), parts_.runtime.now()));
  }
  return views;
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
        for (const State state : {State::in_doubt, State::dead, State::unmatched, State::expired}) {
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
