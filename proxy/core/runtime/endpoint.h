// An endpoint at run time: its settings, its counters, and what it has learnt of its target.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "base/backoff.h"
#include "proxy/core/runtime/settings.h"
#include "proxy/rm/negotiation.h"
#include "store/database.h"

namespace rmproxy::core {

// Since this process loaded the store.
struct Totals {
  std::uint64_t accepted = 0;
  std::uint64_t routed = 0;  // Those of them that came from the message box.
  std::uint64_t refused = 0;
  std::uint64_t duplicates = 0;
  std::uint64_t attempts = 0;
  std::uint64_t redeliveries = 0;
  std::uint64_t delivered = 0;
};

// The time from acceptance to delivery.
struct Latencies {
  static constexpr std::array<std::int64_t, 14> bounds_ms = {
      1, 2, 5, 10, 25, 50, 100, 250, 1000, 5000, 30'000, 300'000, 3'600'000, 86'400'000};
  std::array<std::uint64_t, bounds_ms.size() + 1> counts{};
  Duration sum{};

  void add(Duration latency);
};

class Service;  // Opaque here; see egress/.

class Endpoint {
 public:
  explicit Endpoint(std::string name, std::string via);

  // Null when the configuration no longer has it: its messages are kept, and nothing is sent.
  void configure(std::shared_ptr<const EndpointSettings> settings);

  const std::string& name() const { return name_; }  // In the store; a rename does not change it.
  const EndpointSettings& settings() const { return *settings_; }
  const std::shared_ptr<const EndpointSettings>& shared_settings() const { return settings_; }
  const Policy& policy() const { return settings_->policy; }
  bool is_configured() const { return configured_; }
  bool is_sending() const { return configured_ && !paused && !leaving; }
  std::string paused_fact() const { return "paused " + name_; }
  const std::string& via() const { return via_; }  // Its mark in the HTTP Via header.

  const Operation* operation_for(const soap::Message& request) const;
  const Operation* operation_for(std::string_view input_action) const;
  // `operation` is null if the WSDL has none for the message.
  bool may_be_request(const Operation* operation) const;
  std::string action_to_store(const Operation* operation, const soap::Message& message) const;
  // Whether the target has replies for us, or messages of its own.
  bool hears_from_target() const;
  // Whether a reply comes as a message of its own rather than on the HTTP response.
  bool replies_later() const;
  bool allows_callback(std::string_view address) const;

  void note_reply_to(const std::string& action);
  bool is_known_to_reply(const std::string& action) const;

  std::uint64_t count(store::State state) const { return counts[static_cast<std::size_t>(state)]; }
  std::uint64_t backlog() const;
  void note_error(Instant now, std::string_view sequence, std::string cause);
  void note_success() { failing = false; }
  // The service has taken a message that was sent at that time.
  void note_taken(Instant sent_at);

  std::string shown_name;
  bool paused = false;
  Instant pause_ends = never;
  bool traced = false;
  bool leaving = false;         // For another node, so it starts nothing new.
  store::StateCounts counts{};  // Of the states that are not final.
  Totals totals;
  Latencies latencies;
  bool failing = false;
  std::string last_error;
  Instant last_error_at{};

  std::optional<rm::Proposal> agreed;  // The last CreateSequence that the target took.
  Backoff fruitless_sequences;         // Slows a target that forgets each sequence at once.
  Instant next_sequence_at{};
  Instant next_spare_at{};           // The target has said that it has no room for more sequences.
  std::shared_ptr<Service> service;  // At its target, if it has one.
  Instant last_taken{};
  Instant last_headway{};   // When it last delivered a message, or was resumed.
  Instant next_trial_at{};  // One lane's trial speaks for the others.

 private:
  std::string name_;
  std::string via_;
  std::shared_ptr<const EndpointSettings> settings_;
  bool configured_ = false;
  bool has_two_way_operation_ = false;
  std::multimap<std::string_view, const Operation*> by_element_;
  std::map<std::string_view, const Operation*> by_action_;
  std::set<std::string, std::less<>> answered_actions_;
};

}  // namespace rmproxy::core
