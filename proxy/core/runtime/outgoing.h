// A message that is about to leave, as a request or as a response. The channel spells it out.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "proxy/core/runtime/incoming_messages.h"
#include "proxy/soap/fault.h"

namespace rmproxy::core {

using MessagePtr = std::shared_ptr<const store::Message>;

// How the sender of a request spoke, and so how it is answered.
struct CallerDialect {
  rm::Dialect dialect;
  bool addressed = false;
  std::string message_id;
};

struct Outgoing {
  enum class Kind {
    receipt,  // A response with no envelope.
    probe,    // A request with none, on which no service acts.
    control,  // `content` is all of it.
    stored,   // `message`, in the dialect's version of SOAP.
  };
  // What a receiver is told of a delivery.
  struct Marks {
    bool keeps_callers_key = false;  // Else its Idempotency-Key is our MessageID.
    int redeliveries = 0;
    std::string trail;  // Of one that goes to a subscriber.
  };

  std::size_t size() const { return message ? message->head.size() + message->tail.size() : 0; }

  Kind kind = Kind::receipt;
  rm::Dialect dialect;
  MessagePtr message;
  rm::Content content;
  std::string action;  // Of a control message, whatever headers then ride on it.
  bool is_reply = false;
  bool addressed = true;
  std::optional<std::string> soap_action;  // If it is not the message's Action.
  soap::EndpointReference to;  // No address: the endpoint's target, or the back channel.
  std::string message_id;
  std::string relates_to;
  std::string reply_to;
  std::string fault_to;
  std::optional<std::string> headers;  // In place of those that were stored with the message.
  std::string cookies;                 // To add to any that it has.
  std::optional<Marks> marks;
  std::string ticket_url;
  // The security context that a request of ours belongs to, if the endpoint has security. Toward
  // the target it is "sequence N" or "caller C"; toward a caller, a Peer::context.
  std::string context;
};

inline Outgoing receipt() { return {}; }
Outgoing control_message(const rm::Dialect& dialect, rm::Content&& content);
Outgoing stored_message(const rm::Dialect& dialect, MessagePtr message);
Outgoing response_in(const CallerDialect& spoken, MessagePtr message);

// A message of our own making.
store::Message message_of(soap::Payload payload, std::string action, int status = 200);
store::Message message_of(const soap::Fault& fault, const rm::Dialect& dialect,
                          std::string_view node);
Outgoing fault_message(const CallerDialect& spoken, const soap::Fault& fault,
                       std::string_view node);
// Says "not delivered" in the detail, unless a specification prescribes that or it says otherwise.
soap::Fault as_refusal(soap::Fault fault);

store::Message to_stored(Decoded&& decoded, std::string headers = {});
inline bool is_soap(const store::Message& message) { return message.format != 0; }
// Whether a reply is MTOM, though its request was not.
bool needs_inlining(const store::Message& reply);
soap::Payload payload_of(const store::Message& message);
CallerDialect dialect_spoken_by(const store::Origin& origin);

// For the records that hold a dialect as three numbers.
template <typename Record>
rm::Dialect dialect_of(const Record& record) {
  return {static_cast<rm::Version>(record.rm_version),
          static_cast<soap::Version>(record.soap_version),
          static_cast<AddressingVersion>(record.addressing)};
}

template <typename Record>
void set_dialect(Record& record, const rm::Dialect& dialect) {
  record.rm_version = static_cast<int>(dialect.rm);
  record.soap_version = static_cast<int>(dialect.soap);
  record.addressing = static_cast<int>(dialect.addressing);
}

}  // namespace rmproxy::core
