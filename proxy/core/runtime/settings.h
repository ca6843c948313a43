// The effective settings, after the configuration file, policies and WSDLs have been merged.
#pragma once

#include <algorithm>
#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/aliases.h"
#include "base/time.h"
#include "base/transport.h"
#include "base/url.h"
#include "proxy/rm/wire.h"
#include "proxy/secrets/secrecy.h"
#include "proxy/security/forwarding.h"
#include "proxy/soap/message.h"

namespace rmproxy::routing {
class CorrelationSet;
class Properties;
class Subscriptions;
}  // namespace rmproxy::routing

namespace rmproxy::security {
struct Gate;
struct Login;
}  // namespace rmproxy::security

namespace rmproxy::wss {
struct Party;
}

namespace rmproxy::core {

enum class Accept { plain, reliable, either };
enum class Send { plain, reliable };
enum class Exchange { one_way, request_reply };
enum class SequenceScope { per_caller, per_exchange, shared };
enum class InDoubt { by_policy, set_aside, repeat, hold };
enum class Success { soap, any_2xx };

// Where we ask a partner to send its acknowledgements or replies.
struct ReturnAddress {
  enum class Kind { anonymous, callback, poll };
  Kind kind = Kind::anonymous;
  std::string url;  // For a callback: as given, or public_url + callback_path(endpoint).
};

// Partners' acknowledgements and replies for an endpoint come in at this path.
inline std::string callback_path(const std::string& endpoint) {
  return "/rmproxy/callback/" + endpoint;
}

inline constexpr std::string_view tickets_path = "/rmproxy/tickets/";

// Of the endpoint that takes what goes to this one's callback_target.
inline std::string listener_name(const std::string& endpoint) { return endpoint + ".callback"; }

struct Policy {
  // After this much silence, a sequence that comes to us is ended.
  Duration inbound_timeout() const { return std::max(inactivity_timeout, least_inbound_timeout); }

  std::optional<rm::Version> version;  // Unset: try 1.1, and fall back if it is refused.
  std::optional<soap::Version> soap;   // Toward the target. Unset: the caller's, if it is taken.
  AddressingVersion addressing = AddressingVersion::v2005_08;
  ReturnAddress acknowledgement_address;
  ReturnAddress reply_address;
  Duration acknowledgement_interval{10'000};
  Duration base_retransmission_interval{20'000};
  Duration inactivity_timeout{240'000};
  Duration least_inbound_timeout{0};
  bool exponential_backoff = false;
  std::optional<Assurance> delivery_assurance;
  bool in_order = true;
  std::size_t window = 64;
  BindingStyle binding_style = BindingStyle::rpc_encoded;
  bool uses_sequence_ssl = false;  // The target's policy has SequenceTransportSecurity.
  bool mtom = false;               // The target takes no message in any other form.
};

// An operation of the target's WSDL.
struct Operation {
  std::string name;
  QName input;              // The Body's first element.
  std::string soap_action;  // May be empty.
  std::string input_action;
  std::string output_action;
  bool one_way = false;
  bool ends_session = false;
  std::optional<Send> send;  // Set where the operation's policy differs from the endpoint's.
};

// One line of `rmproxy check`. It never holds a secret.
struct ShownSetting {
  std::string name;
  std::string value;
  std::string origin;
};

inline constexpr std::size_t default_max_in_flight = 64;

struct EndpointSettings {
  // What happens to a one-way message in doubt; never `by_policy`.
  InDoubt remedy_for_doubt() const {
    if (in_doubt != InDoubt::by_policy) return in_doubt;
    if (!policy.delivery_assurance) return InDoubt::set_aside;
    return policy.delivery_assurance == Assurance::at_least_once ? InDoubt::repeat : InDoubt::hold;
  }

  bool lets_expire() const { return expire_after != Duration{}; }
  const std::string& first_to() const { return to.empty() ? target->text : to; }  // Needs a target.
  bool is_name_of_target(std::string_view address) const {
    return !address.empty() && (address == to || address == other_to);
  }

  std::string name;       // As configured, until the engine puts the stored name in its place.
  std::string stored_as;  // Empty unless the configuration says.
  std::string path;
  Accept accept = Accept::plain;
  std::shared_ptr<const Url> target;
  std::string to;        // For wsa:To. Empty: the target.
  std::string other_to;  // If set, it is tried when the target does not know itself as `to`.
  std::shared_ptr<const http::Transport> transport;
  std::shared_ptr<const security::Gate> gate;         // Null: open to anybody.
  std::shared_ptr<const security::Login> login;       // Null: only the caller's credentials go on.
  std::shared_ptr<const wss::Party> security;         // Toward the target; null for none.
  std::shared_ptr<const wss::Party> caller_security;  // Likewise toward callers.
  bool allows_anonymous = false;  // Anybody may act with its credentials, and that is meant.
  Send send = Send::plain;
  std::optional<Exchange> exchange;  // Unset: per operation, else request-reply.
  std::vector<Operation> operations;
  Duration reply_timeout{60'000};
  Duration delivery_timeout = std::chrono::minutes(15);
  Duration expire_after{};  // Zero: its messages wait for as long as it takes.
  Success success = Success::soap;
  std::size_t max_in_flight = default_max_in_flight;
  bool sets_max_in_flight = false;  // Else it has no say in the limit of a shared target.
  double max_rate = 0;              // Messages a second; 0 for no limit.
  SequenceScope sequence = SequenceScope::per_caller;
  std::size_t sequence_pool = 16;  // For one caller's calls.
  bool keeps_session = false;
  // The endpoint that takes what the target starts itself to callback_target.
  std::shared_ptr<const EndpointSettings> listener;
  InDoubt in_doubt = InDoubt::by_policy;
  bool stop_on_failure = false;
  bool compress = false;  // gzip toward the target, and toward callers that accept it.
  std::size_t max_backlog = 10'000'000;  // Undelivered messages.
  std::vector<Url> allow_callbacks;
  std::shared_ptr<const routing::CorrelationSet> correlate;  // Null: by RelatesTo alone.
  std::shared_ptr<const routing::Properties> properties;     // Those that it uses, if any.
  Duration correlation_timeout = std::chrono::days(7);
  bool publishes = false;  // It has no target, and its messages go to the subscribers.
  std::string deliver_to;  // If set, the only subscriber that they may go to.
  bool converses = false;  // Some of its subscriptions start conversations.
  Duration follower_wait = std::chrono::minutes(5);
  Policy policy;

  // What GET path?QUERY serves, by query: "wsdl", and one for each import.
  std::map<std::string, std::string> published;
  std::vector<ShownSetting> shown;
};

struct Limits {
  // With less free, what is only kept for reference gives way, before anybody is refused.
  std::uint64_t ample_disk() const { return min_free_disk + min_free_disk / 4; }

  soap::Limits message;
  std::size_t max_http_header_size = 64 << 10;
  std::size_t max_held_messages = 4096;  // Past a gap, in one sequence.
  std::size_t max_sequences = 100'000;
  std::size_t max_conversations = 1'000'000;
  std::size_t max_hops = 8;  // Subscribers on one message's trail.
  std::size_t max_connections = 10'000;
  std::uint64_t min_free_disk = 256 << 20;
};

struct Retention {
  Duration outcomes = std::chrono::hours(24);  // Keys, tickets and their replies.
  std::size_t max_outcomes = 1'000'000;
  std::uint64_t replies_size = 1 << 30;
  std::size_t history_messages = 10'000;  // Other settled messages, kept to be looked at.
  std::uint64_t history_size = 64 << 20;
  Duration idle_response_queue = std::chrono::hours(24);
};

struct AuditSettings {
  bool is_enabled = true;
  Duration keep = std::chrono::days(90);
  std::uint64_t max_size = 1 << 30;
  std::vector<std::string> property_names;  // To record besides those that an endpoint uses.
  std::shared_ptr<const routing::Properties> properties;  // Those, if there are any.
};

struct Settings {
  std::string public_url;  // With no slash at its end.
  std::string keytab;      // For callers that log in by Negotiate.
  security::Forwarding forwarding;
  Limits limits;
  Retention retention;
  AuditSettings audit;
  secrets::Secrecy secrecy;
  std::vector<std::shared_ptr<const EndpointSettings>> endpoints;
  std::shared_ptr<const routing::Subscriptions> subscriptions;  // Null if there are none.
  Aliases aliases;  // Subscriptions and deliver_to keep the names that people see.
};

}  // namespace rmproxy::core
