// Decides who gets a published message, and can say why.
//
// Promise: subscriptions to other types, and those whose filter demands another value of a
//          variable, cost a message nothing.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "proxy/routing/correlation_set.h"
#include "proxy/routing/filter.h"

namespace rmproxy::routing {

// What a message does to its subscriber's conversation with the same values.
enum class Step { none, start, follow, end };

std::string_view name_of(Step step);

struct Subscription {
  std::string subscriber;
  std::string type;
  std::optional<Filter> filter;
  Step step = Step::none;
  std::shared_ptr<const CorrelationSet> set;  // Needed for any step.
  bool answers = true;                        // Otherwise it takes a copy of a request.

  bool is_follower() const { return step == Step::follow || step == Step::end; }
  std::string describe() const;
};

struct Match {
  const Subscription* subscription = nullptr;
  std::string values;  // Of its conversation.
};

struct Decision {
  std::vector<Match> matches;  // In the order of the configuration.
  std::vector<Match> awaited;  // One for each conversation that it belongs to, and nobody holds.

  // One match for each subscriber.
  std::vector<const Subscription*> takers() const;
  std::vector<const Subscription*> answerers() const;
  std::string why_unanswerable() const;  // For a request that has not just one answerer.
  // Leaves only the part of those who follow the conversation with these values.
  void keep_followers_of(const std::string& values);
};

using IsOpen = std::function<bool(const std::string& subscriber, const std::string& values)>;

class Subscriptions {
 public:
  explicit Subscriptions(std::vector<Subscription> subscriptions);
  Subscriptions(const Subscriptions&) = delete;
  Subscriptions& operator=(const Subscriptions&) = delete;

  const std::vector<Subscription>& all() const { return subscriptions_; }
  Decision decide(const Publication& publication, const IsOpen& is_open) const;
  // The properties, and as many subscriptions' reasons as a person would read.
  std::string why_unmatched(const Publication& publication, const IsOpen& is_open) const;

 private:
  using List = std::vector<const Subscription*>;
  struct Index {
    List unindexed;
    std::map<std::pair<std::string, bool>, std::unordered_map<std::string, List>> by_equality;
  };

  List candidates_for(const Publication& publication) const;

  std::vector<Subscription> subscriptions_;
  std::unordered_map<std::string, Index> by_type_;
};

// Why it does not take the message; empty if it does.
std::string refusal_of(const Subscription& subscription, const Publication& publication,
                       const IsOpen& is_open);

}  // namespace rmproxy::routing
