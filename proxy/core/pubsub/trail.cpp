#include "proxy/core/pubsub/trail.h"

#include <algorithm>
#include <set>

#include "proxy/core/deliveries/deliveries.h"
#include "proxy/core/runtime/passed_headers.h"

namespace rmproxy::core {
namespace {

using UseTrail = std::function<void(Incoming, std::string)>;

std::vector<std::string_view> hops_of(std::string_view trail) {
  std::vector<std::string_view> hops;
  while (!trail.empty()) {
    const std::size_t end = std::min(trail.find(','), trail.size());
    if (const auto hop = trim(trail.substr(0, end)); !hop.empty()) hops.push_back(hop);
    trail.remove_prefix(std::min(end + 1, trail.size()));
  }
  return hops;
}

void append_hop(std::string& trail, std::string_view hop) {
  trail.append(trail.empty() ? "" : ", ").append(hop);
}

std::string merged(std::string_view first, std::string_view second) {
  std::set<std::string_view> seen;
  std::string trail;
  for (const std::string_view part : {first, second}) {
    for (const std::string_view hop : hops_of(part)) {
      if (seen.insert(hop).second) append_hop(trail, hop);
    }
  }
  return trail;
}

std::string hop_of(const Endpoint& subscriber) {
  return subscriber.name() + '@' + subscriber.via().substr(subscriber.via().find('-') + 1);
}

void add_trails_of(std::vector<std::string> message_ids, Incoming in, std::string trail,
                   UseTrail use) {
  if (message_ids.empty()) {
    use(std::move(in), std::move(trail));
    return;
  }
  const DeliveryId id = id_in_message_id(message_ids.back()).value_or(DeliveryId{});
  Deliveries& deliveries = *in.context().deliveries;
  deliveries.with(
      id, Deliveries::Need::record,
      [message_ids = std::move(message_ids), in = std::move(in), trail = std::move(trail),
       use = std::move(use)](const DeliveryPtr& sent) mutable {
        if (sent && is_same_secret(message_id_of(*sent), message_ids.back())) {
          trail = merged(sent->origin.trail, trail);
        }
        message_ids.pop_back();
        add_trails_of(std::move(message_ids), std::move(in), std::move(trail), std::move(use));
      });
}

}  // namespace

std::string extended(std::string trail, const Endpoint& subscriber) {
  append_hop(trail, hop_of(subscriber));
  return trail;
}

std::size_t hops_in(std::string_view trail) { return hops_of(trail).size(); }

std::vector<std::string> own_subscribers_in(const Context& context, std::string_view trail) {
  std::vector<std::string> names;
  for (const std::string_view hop : hops_of(trail)) {
    const auto found = context.endpoints.find(hop.substr(0, hop.find('@')));
    if (found != context.endpoints.end() && hop_of(found->second) == hop) {
      names.push_back(found->second.shown_name);
    }
  }
  return names;
}

void find_trail(Incoming in, UseTrail use) {
  std::string given;
  std::erase_if(in.arrival.headers, [&](const http::Header& header) {
    if (!equal_ignoring_case(header.name, trail_header)) return false;
    append_hop(given, header.value);
    return true;
  });
  // Hardly any other UUID starts with a number that we have given out, so few are looked up.
  std::vector<std::string> ours;
  const soap::Addressing& addressing = in.message().addressing;
  for (const std::string* message_id : {&addressing.message_id, &addressing.relates_to}) {
    const std::optional<DeliveryId> id = id_in_message_id(*message_id);
    if (id && in.context().ids.has_issued(*id)) ours.push_back(*message_id);
  }
  add_trails_of(std::move(ours), std::move(in), merged(given, {}), std::move(use));
}

}  // namespace rmproxy::core
