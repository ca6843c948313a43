#include <gmock/gmock.h>

#include "proxy/cluster/assignment.h"

namespace rmproxy::cluster {
namespace {

using store::Epoch;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

store::Member member_of(int node, const Shares& shares) {
  store::Member member{.epoch = Epoch{node}, .shares = shares};
  for (const EndpointNames& share : shares) member.configured.insert(share.begin(), share.end());
  return member;
}

store::Roster roster_of(int nodes, const Shares& shares) {
  store::Roster roster;
  for (int node = 1; node <= nodes; ++node) roster.members.push_back(member_of(node, shares));
  return roster;
}

// Lets each node act in turn until none wants to. Gives the number of endpoints given up.
std::size_t settle(store::Roster& roster) {
  std::size_t given_up = 0;
  for (int round = 0; round < 10; ++round) {
    bool is_quiet = true;
    for (const store::Member& member : roster.members) {
      const Moves moves = plan_moves(roster, member.epoch);
      for (const std::string& name : moves.take) roster.holders[name] = member.epoch;
      for (const std::string& name : moves.give_up) roster.holders[name] = Epoch{};
      given_up += moves.give_up.size();
      is_quiet = is_quiet && moves.take.empty() && moves.give_up.empty();
    }
    if (is_quiet) return given_up;
  }
  ADD_FAILURE() << "the endpoints never come to rest";
  return given_up;
}

std::size_t load_of(const store::Roster& roster, int node) {
  return std::ranges::count(roster.holders, Epoch{node},
                            [](const auto& one) { return one.second; });
}

TEST(Assignment, ANewNodeGetsAnEvenShareWithNoNeedlessMove) {
  Shares shares;
  for (std::size_t count = 1; count <= 12; ++count) {
    shares.push_back({std::to_string(count)});
    store::Roster roster;
    for (int nodes = 1; nodes <= 5; ++nodes) {
      roster.members = roster_of(nodes, shares).members;
      EXPECT_EQ(settle(roster), nodes == 1 ? 0 : count / nodes);
      for (int node = 1; node <= nodes; ++node) {
        EXPECT_THAT(load_of(roster, node) - count / nodes, ::testing::Le(1U));
      }
    }
  }
}

TEST(Assignment, OnlyANodeThatStaysAndKnowsAnEndpointGetsIt) {
  const Shares shares{{"a"}};
  store::Roster roster = roster_of(3, shares);
  roster.members[0].leaving = true;
  roster.members[1] = member_of(2, {});
  EXPECT_THAT(plan_moves(roster, Epoch{1}).take, IsEmpty());
  EXPECT_THAT(plan_moves(roster, Epoch{3}).take, ElementsAre("a"));
  roster.holders["a"] = Epoch{2};
  EXPECT_THAT(plan_moves(roster, Epoch{2}).give_up, ElementsAre("a"));
}

TEST(Assignment, EndpointsThatBecomeOneShareComeTogether) {
  const Shares shares{{"a", "b", "c"}};
  store::Roster roster = roster_of(3, shares);
  roster.holders = {{"a", Epoch{3}}, {"b", Epoch{2}}};
  settle(roster);
  EXPECT_EQ(load_of(roster, 2), 3U);
}

TEST(Assignment, TheOldestNodeKeepsAnEndpointThatNobodyIsConfiguredFor) {
  store::Roster roster = roster_of(2, {});
  roster.holders["removed"] = Epoch{};
  settle(roster);
  EXPECT_EQ(roster.holders["removed"], Epoch{1});
}

TEST(Assignment, NodesWithAnyConfigurationsLeaveNoEndpointWithoutOneThatKnowsIt) {
  const auto subset = [](unsigned bits) {
    Shares shares;
    for (unsigned bit = 0; bit < 4; ++bit) {
      if ((bits >> bit & 1U) != 0) shares.push_back({std::to_string(bit)});
    }
    return shares;
  };
  for (unsigned choice = 0; choice < 1U << 12; ++choice) {
    store::Roster roster;
    for (int node = 1; node <= 3; ++node) {
      roster.members.push_back(member_of(node, subset(choice >> (4 * (node - 1)))));
      settle(roster);
    }
    for (const EndpointNames& share : subset(choice | choice >> 4 | choice >> 8)) {
      const auto holder = static_cast<std::size_t>(roster.holders[*share.begin()]);
      ASSERT_TRUE(holder > 0 && roster.members[holder - 1].configured.contains(*share.begin()))
          << choice;
    }
  }
}

TEST(Assignment, AShareThatHasGrownGoesToANodeThatKnowsAllOfIt) {
  store::Roster roster{.members = {member_of(1, {{"a"}})}};
  settle(roster);
  roster.members.push_back(member_of(2, {{"a", "a.callback"}}));
  settle(roster);
  EXPECT_EQ(load_of(roster, 2), 2U);
}

}  // namespace
}  // namespace rmproxy::cluster
