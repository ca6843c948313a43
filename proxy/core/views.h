// What an operator sees of the core, as plain values that outlive it.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "proxy/core/runtime/endpoint.h"
#include "proxy/rm/ranges.h"
#include "store/inspection.h"

namespace rmproxy::core {

struct Summary {
  bool disk_is_low = false;
  bool stopping = false;
  std::size_t inbound_sequences = 0;
  std::size_t outbound_sequences = 0;
};

struct EndpointView {
  std::string name;
  std::string stored_name;
  std::shared_ptr<const EndpointSettings> settings;  // Null if it is no longer configured.
  bool paused = false;
  Instant pause_ends = never;
  bool traced = false;
  bool failing = false;
  std::string last_error;
  Instant last_error_at{};
  store::StateCounts counts{};
  std::uint64_t backlog = 0;
  Totals totals;
  Latencies latencies;

  // From its lanes.
  std::size_t stopped_lanes = 0;
  Instant oldest = never;  // When the oldest message at the head of one was accepted.
  Instant next_attempt = never;
  Instant slow_since = never;  // Since when a message has waited too long for its target.

  std::uint64_t count(store::State state) const { return counts[static_cast<std::size_t>(state)]; }
};

// Looking at the lanes takes time for each of them; the counters are free.
enum class Depth { counters, lanes };

struct SequenceView {
  store::SequenceId id{};
  bool outbound = false;
  bool carries_replies = false;
  std::string identifier;
  std::string endpoint;
  std::string caller;
  std::string_view phase;
  int rm_version = 0;
  Instant created_at{};
  rm::Ranges acknowledged;
  rm::MessageNumber highest = 0;  // Received, or given to a message.
  std::size_t waiting = 0;        // Held past a gap, or unacknowledged.
  Instant next_resend = never;
  Instant last_heard = never;
};

// What is left empty matches everything.
struct SequenceFilter {
  std::string endpoint;
  std::string search;  // Its id, or a part of its identifier, its endpoint's name or its caller's.
  std::optional<bool> outbound;
  bool has_waiting = false;
};

// One step of a search.
struct Candidates {
  std::vector<store::Loaded> found;  // With their messages if a value was asked for.
  std::optional<store::DeliveryId> next;
  bool names_sequence =
      false;  // The value is the identifier of one, which all that were found are on.
};

struct MessageView {
  store::Loaded loaded;
  std::string inbound_identifier;  // Of its sequences, while they last.
  std::string outbound_identifier;
  Instant next_attempt = never;
};

struct SubscriptionView {
  std::string subscriber;
  std::string type;
  std::string filter;
  std::string_view step;  // Empty if it takes no part in conversations.
  std::uint64_t matched = 0;
};

struct RoutingView {
  std::vector<SubscriptionView> subscriptions;
  std::size_t open_conversations = 0;
  std::vector<store::Conversation> conversations;  // One page, by subscriber and values.
  std::string next;                                // The `after` of the next page, if there is one.
};

}  // namespace rmproxy::core
