// What the core is told: a partner's message, and what came of one of its own.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/digests.h"
#include "base/time.h"
#include "proxy/rm/wire.h"
#include "proxy/soap/message.h"
#include "store/records.h"

namespace rmproxy::routing {
struct Reading;
}

namespace rmproxy::core {

enum class ExchangeId : std::uint64_t { none = 0 };  // A request that awaits our response.

// See deliveries/evidence.h.
struct Evidence {
  struct More {
    std::vector<Sha256> attachments;
    std::shared_ptr<const routing::Reading> reading;
  };
  std::optional<Sha256> body;
  std::shared_ptr<const More> more;  // Null for most.
};

struct Decoded {
  soap::Message message;
  rm::Content content;
  std::shared_ptr<store::BodyFile> file;  // Set once a large payload is on disk.
  Evidence evidence;
};

// What a receiver's answer says of the message that it was sent.
struct Outcome {
  enum class Kind {
    taken,
    bad_message,    // Sending it again would only fail again.
    service_fault,  // A Receiver fault, or its like.
    denied,         // The sender was refused.
    not_taken,      // Worth another try.
    in_doubt,       // It may or may not have been acted on.
  };
  // What can tell more than the answer does.
  enum class Check {
    none,
    other_messages,  // Whether this message or the service is to blame.
    probe,           // Whether a gateway gave the answer because the service is down.
  };

  bool is_taken() const { return kind == Kind::taken; }
  bool is_refusal() const { return kind == Kind::bad_message || kind == Kind::service_fault; }
  bool is_against_message() const { return kind == Kind::bad_message && check == Check::none; }

  Kind kind = Kind::taken;
  Check check = Check::none;
  std::string cause;  // For people.
};

enum class Contact { answered, not_sent, broken, timed_out };
enum class Presence { up, down, silent };  // Of a service, by its answer to a probe.

struct Answer {
  // What the request's caller would be given, besides `decoded`.
  struct Passed {
    int status = 0;
    std::string headers;
    std::vector<std::string> cookies;  // That it sets.
    std::string content_type;          // Of a body that is no SOAP.
    Bytes body;
  };

  bool has_come() const { return contact == Contact::answered; }

  Contact contact = Contact::answered;
  Outcome outcome;
  Presence presence = Presence::up;
  bool is_empty = false;  // It says no more than that the message was received.
  bool is_reply = false;  // From the application, rather than a bare acknowledgement in some form.
  bool suggests_overload = false;
  bool refuses_soap_version = false;
  std::optional<Duration> retry_after;
  std::optional<Decoded> decoded;  // Unset if the body is empty or is not SOAP.
  Passed passed;
  Duration took{};  // Set by the core.
};

struct Peer {
  std::string address;
  std::string name;           // If it was authenticated.
  std::string authorization;  // Credentials that only the target can check.
  std::string user;           // The part of them that a refresh leaves as it is.
  bool tls = false;
  std::string context;  // The name of the security context that protected the request, if any.
};

enum class Side {
  caller,  // At the endpoint's path.
  target,  // At its callback address, or in answer to a poll.
};

// What a plain caller's repeat is known by. All is empty unless it has a key.
struct RepeatMarks {
  std::string key;  // Its Idempotency-Key, else its MessageID.
  bool is_idempotency_key = false;
  std::string content;      // A digest.
  std::string credentials;  // What the target may know a user by, beyond what makes the caller.
};

struct Arrival {
  ExchangeId exchange{};
  std::string endpoint;
  Side side = Side::caller;
  Peer peer;
  // On the target's side: the sender is known to be the target, without knowing a secret id.
  bool from_target = false;
  Outcome outcome;      // On the target's side: what it says, should it answer a message of ours.
  std::string headers;  // Those that travel on with it.
  std::string trail;    // Of one that is published.
  bool wants_ticket = false;
  RepeatMarks repeat;
  Decoded decoded;
  std::shared_ptr<const routing::Reading> reading;
};

}  // namespace rmproxy::core
