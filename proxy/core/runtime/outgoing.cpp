#include "proxy/core/runtime/outgoing.h"

#include "proxy/core/runtime/passed_headers.h"
#include "proxy/rm/codec.h"
#include "proxy/soap/fault_xml.h"
#include "proxy/soap/xop.h"

namespace rmproxy::core {

Outgoing control_message(const rm::Dialect& dialect, rm::Content&& content) {
  std::string action = rm::action_of(dialect, content);
  return {Outgoing::Kind::control, dialect, nullptr, std::move(content), std::move(action)};
}

Outgoing stored_message(const rm::Dialect& dialect, MessagePtr message) {
  Outgoing outgoing{.kind = Outgoing::Kind::stored, .dialect = dialect};
  outgoing.relates_to = message->relates_to;
  outgoing.message = std::move(message);
  return outgoing;
}

Outgoing response_in(const CallerDialect& spoken, MessagePtr message) {
  return {.kind = Outgoing::Kind::stored,
          .dialect = spoken.dialect,
          .message = std::move(message),
          .addressed = spoken.addressed,
          .relates_to = spoken.message_id};
}

store::Message message_of(soap::Payload payload, std::string action, int status) {
  return {.format = static_cast<int>(payload.version),
          .content_type = std::move(payload.multipart_type),
          .head = std::move(payload.head),
          .tail = std::move(payload.tail),
          .action = std::move(action),
          .http_status = status};
}

store::Message message_of(const soap::Fault& fault, const rm::Dialect& dialect,
                          std::string_view node) {
  return message_of(soap::make_payload(dialect.soap, fault, node),
                    std::string(soap::action_of(fault, dialect.addressing)),
                    soap::http_status(dialect.soap, fault));
}

Outgoing fault_message(const CallerDialect& spoken, const soap::Fault& fault,
                       std::string_view node) {
  store::Message message = message_of(fault, spoken.dialect, node);
  if (message.http_status == 503) append_header(message.http_headers, "Retry-After", "1");
  return response_in(spoken, std::make_shared<const store::Message>(std::move(message)));
}

soap::Fault as_refusal(soap::Fault fault) {
  const bool is_our_own = fault.subcodes.empty() && fault.header_blocks.empty();
  if (is_our_own && fault.outcome == soap::Outcome::unstated) {
    fault.outcome = soap::Outcome::not_delivered;
  }
  return fault;
}

store::Message to_stored(Decoded&& decoded, std::string headers) {
  soap::Message& message = decoded.message;
  store::Message stored = message_of(std::move(message.payload), std::move(message.action), 0);
  stored.relates_to = std::move(message.addressing.relates_to);
  stored.http_headers = std::move(headers);
  stored.file = std::move(decoded.file);
  return stored;
}

bool needs_inlining(const store::Message& reply) {
  return is_soap(reply) && soap::is_mtom(reply.content_type) &&
         find_header(reply.http_headers, takes_mtom_header).empty();
}

soap::Payload payload_of(const store::Message& message) {
  return {static_cast<soap::Version>(message.format), message.content_type, message.head,
          message.tail};
}

CallerDialect dialect_spoken_by(const store::Origin& origin) {
  CallerDialect spoken{.addressed = origin.caller_addressing != 0,
                       .message_id = origin.caller_message_id};
  spoken.dialect.soap = static_cast<soap::Version>(origin.caller_format);
  if (spoken.addressed) {
    spoken.dialect.addressing = static_cast<AddressingVersion>(origin.caller_addressing);
  }
  return spoken;
}

}  // namespace rmproxy::core
