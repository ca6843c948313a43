// Reads an HTTP body as a SOAP message, in one pass that checks all of the XML.
#pragma once

#include <optional>
#include <string>

#include "base/bytes.h"
#include "base/headers.h"
#include "base/result.h"
#include "proxy/soap/addressing.h"
#include "proxy/soap/envelope.h"
#include "proxy/soap/fault.h"
#include "proxy/soap/limits.h"
#include "proxy/soap/payload.h"
#include "proxy/soap/security.h"

namespace rmproxy::soap {

struct Message {
  Payload payload;
  Addressing addressing;
  std::string action;  // wsa:Action, else the one in the HTTP headers; may be empty.
  QName body_element;  // The Body's first element; empty if it has none.
  std::optional<Fault> fault;
  // Offsets in payload.tail of the Body's content, for telling whether two Bodies are the same.
  std::size_t body_begin = 0;
  std::size_t body_end = 0;
  std::optional<Security> security;
  Envelope envelope;  // As it came, with the header blocks that the payload lacks.
};

// Why a message cannot be read, with what is known of how to tell its sender.
struct Unreadable {
  Fault fault;
  Version version = Version::v1_1;
  std::optional<AddressingVersion> addressing;
  std::string message_id;
};

// A response is read leniently where a request would be refused on its sender's account.
enum class Role { request, response };

// Safe to call from any thread.
Result<Message, Unreadable> read_message(const http::Headers& headers, const Bytes& body, Role role,
                                         const Limits& limits);

// Scans a payload that was stored, as leniently as a response.
Result<Message, Unreadable> read_again(const Payload& payload, const Limits& limits);

// Takes every UsernameToken and unsigned Timestamp out of the payload, and a Security header that
// has nothing else. What `message.security` says of them stays.
void remove_credentials(Message& message);

}  // namespace rmproxy::soap
