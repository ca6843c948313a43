// A message that is about to leave, as a request or as a response.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/http.h"
#include "proxy/core/runtime/shell.h"
#include "proxy/rm/wire.h"
#include "proxy/soap/fault.h"
#include "store/records.h"

namespace rmproxy::core {

// How the sender of a request spoke, and so how it is answered.
struct CallerDialect {
  rm::Dialect dialect;
  bool addressed = false;
  std::string message_id;
};

struct Outgoing {
  rm::Dialect dialect;
  soap::Payload payload;
  bool addressed = true;
  bool must_understand = false;
  std::string action;
  std::optional<std::string> http_action;  // If it is not `action`.
  soap::EndpointReference to;  // No address: the endpoint's target, or the back channel.
  std::string message_id;
  std::string relates_to;
  std::string reply_to;
  std::string fault_to;
  rm::Content content;
  std::string header_blocks;
  http::Headers http_headers;
  int status = 200;
  bool wants_inlining = false;  // If it leaves as a request. A response follows its own request.
};

Outgoing control_message(const rm::Dialect& dialect, rm::Content&& content);
// Says "not delivered" in the detail, unless a specification prescribes that or it says otherwise.
soap::Fault as_refusal(soap::Fault fault);
Outgoing fault_message(const CallerDialect& spoken, const soap::Fault& fault, std::string_view node);
// A stored message in that dialect's version of SOAP, with its passed headers.
Outgoing application_message(const rm::Dialect& dialect, const store::Message& message);
// The same, with the id that a delivery keeps for life and the flag that marks a repeat.
Outgoing delivery_message(const rm::Dialect& dialect, const store::Delivery& delivery,
                          const store::Message& message);

http::Response to_response(Outgoing&& outgoing);
http::Request to_request(Outgoing&& outgoing, std::string_view address);
inline http::Response accepted() { return {.status = 202}; }

store::Message to_stored(Decoded&& decoded, const http::Headers& headers);
bool is_soap(const store::Message& message);
// Whether a reply is MTOM, though its request was not.
bool needs_inlining(const store::Message& reply);
soap::Payload payload_of(const store::Message& message);
CallerDialect dialect_spoken_by(const store::Origin& origin);

// For the records that hold a dialect as three numbers.
template <typename Record>
rm::Dialect dialect_of(const Record& record) {
  return {static_cast<rm::Version>(record.rm_version),
          static_cast<soap::Version>(record.soap_version),
          static_cast<soap::AddressingVersion>(record.addressing)};
}

template <typename Record>
void set_dialect(Record& record, const rm::Dialect& dialect) {
  record.rm_version = static_cast<int>(dialect.rm);
  record.soap_version = static_cast<int>(dialect.soap);
  record.addressing = static_cast<int>(dialect.addressing);
}

}  // namespace rmproxy::core
