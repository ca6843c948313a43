#include "proxy/cluster/assignment.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "proxy/routing/subscriptions.h"

namespace rmproxy::cluster {
namespace {

using store::Epoch;
constexpr Epoch nobody{};

class Planner {
 public:
  Planner(const store::Roster& roster, Epoch self) : roster_(roster), self_(self) {}

  Moves plan(const Shares& shares) {
    for (const EndpointNames& share : shares) {
      if (const Epoch keeper = keeper_of(share); keeper != nobody) loads_[keeper].push_back(&share);
    }
    bool is_settled = true;
    for (const EndpointNames& share : shares) {
      Epoch keeper = keeper_of(share);
      if (keeper == nobody) {
        keeper = least_loaded(share);
        if (keeper != nobody) loads_[keeper].push_back(&share);
        is_settled = false;
      }
      for (const std::string& name : share) assign(name, keeper);
    }
    if (is_settled) even_out();
    assign_the_rest();
    return std::move(moves_);
  }

 private:
  Epoch holder_of(const std::string& name) const {
    const auto found = roster_.holders.find(name);
    return found == roster_.holders.end() ? nobody : found->second;
  }

  // A change of configuration may join endpoints that different nodes hold. The oldest keeps them.
  Epoch keeper_of(const EndpointNames& share) const {
    Epoch keeper = nobody;
    for (const std::string& name : share) {
      const Epoch holder = holder_of(name);
      if (holder != nobody && (keeper == nobody || holder < keeper)) keeper = holder;
    }
    return keeper;
  }

  Epoch least_loaded(const EndpointNames& share) {
    Epoch least = nobody;
    for (const store::Member& member : roster_.members) {
      if (member.leaving || !std::ranges::includes(member.configured, share)) continue;
      if (least == nobody || loads_[member.epoch].size() < loads_[least].size()) {
        least = member.epoch;
      }
    }
    return least;
  }

  void assign(const std::string& name, Epoch to) {
    if (to == self_ && holder_of(name) == nobody) moves_.take.insert(name);
    if (to != self_ && holder_of(name) == self_) moves_.give_up.insert(name);
  }

  void even_out() {
    while (move_one_share()) {
    }
  }

  // From the busiest node that has one which a node with two fewer could serve.
  bool move_one_share() {
    std::vector<Epoch> busiest_first;
    busiest_first.reserve(roster_.members.size());
    for (const store::Member& member : roster_.members) busiest_first.push_back(member.epoch);
    std::ranges::stable_sort(busiest_first, std::greater(),
                             [&](Epoch node) { return loads_[node].size(); });
    for (const Epoch from : busiest_first) {
      for (const EndpointNames* share : loads_[from] | std::views::reverse) {
        const Epoch to = least_loaded(*share);
        if (to == nobody || loads_[to].size() + 2 > loads_[from].size()) continue;
        for (const std::string& name : *share) assign(name, to);
        loads_[to].push_back(share);
        std::erase(loads_[from], share);
        return true;
      }
    }
    return false;
  }

  // An endpoint that no node is configured for still needs one, where its messages can be seen.
  void assign_the_rest() {
    const auto self = std::ranges::find(roster_.members, self_, &store::Member::epoch);
    const auto oldest = std::ranges::find(roster_.members, false, &store::Member::leaving);
    for (const auto& [name, holder] : roster_.holders) {
      if (self->configured.contains(name)) continue;
      if (const Epoch configured = least_loaded({name}); configured != nobody) {
        assign(name, configured);
      } else if (oldest == self) {
        assign(name, self_);
      }
    }
  }

  const store::Roster& roster_;
  Epoch self_;
  std::map<Epoch, std::vector<const EndpointNames*>> loads_;
  Moves moves_;
};

}  // namespace

Shares shares_of(const core::Settings& settings) {
  Shares shares;
  EndpointNames message_box;  // A message's deliveries to its subscribers commit together.
  if (settings.subscriptions) {
    for (const auto& each : settings.subscriptions->all()) {
      message_box.insert(settings.aliases.stored(each.subscriber));
    }
  }
  EndpointNames listeners;  // Each shares sequences with the endpoint whose callbacks it takes.
  for (const auto& endpoint : settings.endpoints) {
    if (endpoint->listener) listeners.insert(endpoint->listener->name);
  }
  for (const auto& endpoint : settings.endpoints) {
    if (listeners.contains(endpoint->name)) continue;
    const bool is_in_box = endpoint->publishes || message_box.contains(endpoint->name);
    EndpointNames& share = is_in_box ? message_box : shares.emplace_back();
    share.insert(endpoint->name);
    if (endpoint->listener) share.insert(endpoint->listener->name);
  }
  if (!message_box.empty()) shares.push_back(std::move(message_box));
  std::ranges::sort(shares);
  return shares;
}

Moves plan_moves(const store::Roster& roster, Epoch self, const Shares& shares) {
  return Planner(roster, self).plan(shares);
}

}  // namespace rmproxy::cluster
