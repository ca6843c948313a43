#include "proxy/config/cycles.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace rmproxy::config {
namespace {

using routing::Subscription;

std::string_view less_last_slash(std::string_view path) {
  return path.substr(0, path.find_last_not_of('/') + 1);
}

class CycleFinder {
 public:
  CycleFinder(const core::Settings& settings, const std::vector<Subscription>& subscriptions,
              const Emitted& emitted)
      : own_(Url::parse(settings.public_url)), emitted_(emitted) {
    for (const auto& endpoint : settings.endpoints) {
      by_name_.emplace(endpoint->name, endpoint.get());
      if (own_ && !endpoint->path.empty()) {
        const std::string path = std::string(less_last_slash(own_->path())) + endpoint->path;
        by_path_.emplace(less_last_slash(path), endpoint.get());
      }
    }
    for (const Subscription& each : subscriptions) by_type_.emplace(each.type, &each);
    for (const Subscription& each : subscriptions) visit(each);
  }

  std::vector<Cycle> cycles;

 private:
  const core::EndpointSettings* endpoint_at(const Url& url) const {
    const bool is_ours = own_ && url.port == own_->port &&
                         (url.host == own_->host || (url.is_loopback() && own_->is_loopback()));
    const auto found = is_ours ? by_path_.find(less_last_slash(url.path())) : by_path_.end();
    return found == by_path_.end() ? nullptr : found->second;
  }

  // The publisher that its target leads to, perhaps through other endpoints of ours.
  const core::EndpointSettings* publisher_behind(const std::string& subscriber) const {
    const core::EndpointSettings* at = by_name_.at(subscriber);
    for (std::size_t steps = 0; at != nullptr && steps <= by_name_.size(); ++steps) {
      if (at->publishes) return at;
      at = endpoint_at(*at->target);
    }
    return nullptr;
  }

  void visit_takers_of(const std::string& type, const std::string& addressee) {
    for (auto [taker, end] = by_type_.equal_range(type); taker != end; ++taker) {
      if (addressee.empty() || addressee == taker->second->subscriber) visit(*taker->second);
    }
  }

  void visit(const Subscription& subscription) {
    if (!visited_.insert(&subscription).second) {
      report_if_on_path(subscription);
      return;
    }
    path_.push_back(&subscription);
    if (const core::EndpointSettings* publisher = publisher_behind(subscription.subscriber)) {
      visit_takers_of(subscription.type, publisher->deliver_to);
    }
    for (auto [type, end] = emitted_.equal_range(subscription.subscriber); type != end; ++type) {
      visit_takers_of(type->second, {});
    }
    path_.pop_back();
  }

  void report_if_on_path(const Subscription& subscription) {
    auto step = std::ranges::find(path_, &subscription);
    if (step == path_.end() || !reported_.insert(&subscription).second) return;
    std::string round;
    for (; step != path_.end(); ++step) {
      round += fmt::format("{} -> {} -> ", (*step)->type, (*step)->subscriber);
    }
    cycles.push_back({subscription.subscriber,
                      fmt::format("there is a cycle, {}{}; a message that comes round is not given "
                                  "to the same subscriber again",
                                  round, subscription.type)});
  }

  Result<Url> own_;
  const Emitted& emitted_;
  std::map<std::string, const core::EndpointSettings*> by_name_;
  std::map<std::string, const core::EndpointSettings*, std::less<>> by_path_;
  std::multimap<std::string, const Subscription*> by_type_;
  std::vector<const Subscription*> path_;
  std::set<const Subscription*> visited_;
  std::set<const Subscription*> reported_;
};

}  // namespace

std::vector<Cycle> find_cycles(const core::Settings& settings,
                               const std::vector<Subscription>& subscriptions,
                               const Emitted& emitted) {
  return CycleFinder(settings, subscriptions, emitted).cycles;
}

}  // namespace rmproxy::config
