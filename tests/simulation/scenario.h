// What one run is made of: who talks to whom, with which settings, and which faults may strike.
//
//     callers -> proxy "near" -> [proxy "far"] -> target
//     callers -> proxy "near" -> several subscribers
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "proxy/core/runtime/settings.h"
#include "tests/simulation/world.h"

namespace rmproxy::simulation {

struct CallerPlan {
  enum class Key { none, message_id, idempotency_key };
  enum class Reply { on_response, ticket, callback };

  std::string name;
  bool is_reliable = false;
  rm::Dialect dialect;
  Key key = Key::none;
  Reply reply = Reply::on_response;
  int letters = 0;
};

// How a reliable target behaves. Each of these is some real stack's way.
struct TargetHabits {
  enum class Early { holds, holds_and_promises, drops };

  rm::Version version = rm::Version::v1_1;
  Early early = Early::holds;
  bool acknowledges_only_at_end = false;
  bool replays = true;
  bool declares_discard = false;  // Of what follows a gap.
  bool is_wcf = false;            // Then the model of a WCF service stands in for all of the above.
  std::size_t wcf_window = 8;
};

inline int topic_of(int letter) { return letter % 2; }

// What a subscriber takes, said without XPath.
struct SubscriberPlan {
  const std::string& name() const { return endpoint->name; }
  bool wants(int letter) const;
  bool follows(int letter) const { return !starts.empty() && starts[topic_of(letter)] != letter; }

  std::shared_ptr<const core::EndpointSettings> endpoint;
  TargetHabits habits;
  std::vector<int> divisors;  // It takes the letters whose number any of these divides.
  std::vector<int> starts;    // Or it converses: the letter that starts each topic.
  int end = 0;                // The letter that ends its topic, if any does.
};

// The odds, in percent, while the storm lasts.
struct Faults {
  int network = 0;
  int crash = 0;  // At each step of a proxy.
  int commit = 0;
  int service = 0;
  int amnesia = 0;
  int caller = 0;
  int upheavals = 0;  // A count: outages, clean restarts, full disks, reloads.

  bool any() const { return network + crash + commit + service + amnesia + caller + upheavals > 0; }
};

struct Scenario {
  static Scenario draw(Chance& chance);
  static Scenario draw_published(Chance& chance);
  void let_expire_after(Duration time);
  std::string describe() const;
  const core::EndpointSettings& endpoint(std::size_t proxy) const {
    return *proxies[proxy].endpoints.front();
  }
  const core::EndpointSettings& last_endpoint() const { return endpoint(proxies.size() - 1); }
  const std::string& target_host() const { return last_endpoint().target->host; }

  std::vector<core::Settings> proxies;
  std::vector<CallerPlan> callers;
  std::vector<SubscriberPlan> subscribers;
  int asks = 0;  // The share of letters that want a reply, in percent.
  TargetHabits habits;
  Faults faults;
  Duration storm{};
};

inline bool keeps_order(const core::Policy& policy) {
  return policy.in_order && policy.delivery_assurance != Assurance::at_most_once;
}

inline const std::string endpoint_name = "letters";
inline std::string proxy_name(std::size_t proxy) { return proxy == 0 ? "near" : "far"; }
inline std::string address_of(const std::string& host) { return "http://" + host + "/letters"; }

}  // namespace rmproxy::simulation
