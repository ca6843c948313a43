#include "proxy/core/pubsub/trail.h"

#include <algorithm>
#include <set>

#include "base/text.h"

namespace rmproxy::core {
namespace {

std::string hop_of(const Endpoint& subscriber) {
  return subscriber.name() + '@' + subscriber.via().substr(subscriber.via().find('-') + 1);
}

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

}  // namespace

std::string merged_trails(std::string_view first, std::string_view second) {
  std::set<std::string_view> seen;
  std::string trail;
  for (const std::string_view part : {first, second}) {
    for (const std::string_view hop : hops_of(part)) {
      if (seen.insert(hop).second) append_hop(trail, hop);
    }
  }
  return trail;
}

std::string extended(std::string trail, const Endpoint& subscriber) {
  append_hop(trail, hop_of(subscriber));
  return trail;
}

std::size_t hops_in(std::string_view trail) { return hops_of(trail).size(); }

std::vector<std::string> own_subscribers_in(const Runtime& runtime, std::string_view trail) {
  std::vector<std::string> names;
  for (const std::string_view hop : hops_of(trail)) {
    const auto found = runtime.endpoints.find(hop.substr(0, hop.find('@')));
    if (found != runtime.endpoints.end() && hop_of(found->second) == hop) {
      names.push_back(found->second.shown_name);
    }
  }
  return names;
}

}  // namespace rmproxy::core
