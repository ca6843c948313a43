#include "proxy/cluster/assignment.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "proxy/routing/subscriptions.h"

namespace rmproxy::cluster {
namespace {

using store::Epoch;
constexpr Epoch nobody{};

bool overlap(const EndpointNames& one, const EndpointNames& other) {
  return std::ranges::any_of(one, [&](const std::string& name) { return other.contains(name); });
}

// Whether `share` cuts none of them in two.
bool respects(const EndpointNames& share, const Shares& others) {
  return std::ranges::all_of(others, [&](const EndpointNames& other) {
    return other.size() == 1 || !overlap(other, share) || std::ranges::includes(share, other);
  });
}

bool can_serve(const store::Member& member, const EndpointNames& share) {
  return std::ranges::includes(member.configured, share) && respects(share, member.shares);
}

// Where configurations group endpoints differently, a group that holds the others whole wins, and
// else the oldest node's.
Shares common_shares(const store::Roster& roster) {
  std::set<EndpointNames> seen;
  Shares common;
  for (const store::Member& member : roster.members) {
    if (member.leaving) continue;
    for (const EndpointNames& share : member.shares) {
      if (!seen.insert(share).second || !respects(share, common)) continue;
      std::erase_if(common, [&](const EndpointNames& part) { return overlap(part, share); });
      common.push_back(share);
    }
  }
  std::ranges::sort(common);
  return common;
}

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
    assign_the_rest(shares);
    return std::move(moves_);
  }

 private:
  Epoch holder_of(const std::string& name) const {
    const auto found = roster_.holders.find(name);
    return found == roster_.holders.end() ? nobody : found->second;
  }

  // A change of configuration may join endpoints that different nodes hold. The oldest keeps them.
  Epoch keeper_of(const EndpointNames& share) const {
    for (const store::Member& member : roster_.members) {
      const auto is_its = [&](const std::string& name) { return holder_of(name) == member.epoch; };
      if (std::ranges::any_of(share, is_its) && can_serve(member, share)) return member.epoch;
    }
    return nobody;
  }

  Epoch least_loaded(const EndpointNames& share) {
    Epoch least = nobody;
    for (const store::Member& member : roster_.members) {
      if (member.leaving || !can_serve(member, share)) continue;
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

  // An endpoint that no node can serve still needs one, where its messages can be seen.
  void assign_the_rest(const Shares& shares) {
    const auto oldest = std::ranges::find(roster_.members, false, &store::Member::leaving);
    if (oldest == roster_.members.end() || oldest->epoch != self_) return;
    EndpointNames shared_out;
    for (const EndpointNames& share : shares) shared_out.insert(share.begin(), share.end());
    for (const auto& [name, holder] : roster_.holders) {
      if (!shared_out.contains(name)) assign(name, self_);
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

Moves plan_moves(const store::Roster& roster, Epoch self) {
  return Planner(roster, self).plan(common_shares(roster));
}

}  // namespace rmproxy::cluster
