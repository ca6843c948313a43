#include "proxy/core/runtime/shell.h"

#include <fmt/core.h>

#include "proxy/core/runtime/outgoing.h"
#include "proxy/core/runtime/settings.h"
#include "proxy/rm/codec.h"
#include "proxy/routing/properties.h"

namespace rmproxy::core {

void read_properties(const EndpointSettings& endpoint, Arrival& arrival) {
  if (!endpoint.properties || arrival.reading) return;
  const soap::Message& message = arrival.decoded.message;
  arrival.reading = endpoint.properties->read(message.body_element, message.payload);
}

Result<Decoded, soap::Unreadable> decode(const http::Headers& headers, const Bytes& body,
                                         soap::Role role, const soap::Limits& limits) {
  Result<soap::Message, soap::Unreadable> message = soap::read_message(headers, body, role, limits);
  if (!message) return message.error();
  Result<rm::Content, soap::Fault> content = rm::read_content(*message);
  if (!content) {
    return soap::Unreadable{content.error(), message->payload.version, message->addressing.version,
                            message->addressing.message_id};
  }
  return Decoded{std::move(*message), std::move(*content)};
}

Answer decode(Result<http::ReceivedResponse, http::Failure> exchanged, const soap::Limits& limits) {
  if (!exchanged) return {.failure = exchanged.error()};
  Answer answer{.response = std::move(*exchanged)};
  if (answer.response.body.empty()) return answer;
  auto decoded =
      decode(answer.response.headers, answer.response.body, soap::Role::response, limits);
  if (decoded) {
    answer.decoded = std::move(*decoded);
    answer.response.body = {};
  }
  return answer;
}

http::Response refusal(const soap::Unreadable& unreadable, std::string_view node) {
  CallerDialect spoken{.addressed = unreadable.addressing.has_value(), .message_id = unreadable.message_id};
  spoken.dialect.soap = unreadable.version;
  spoken.dialect.addressing = unreadable.addressing.value_or(soap::AddressingVersion::v2005_08);
  return to_response(fault_message(spoken, as_refusal(unreadable.fault), node));
}

http::Response outcome_unknown(std::string_view cause, soap::Version version) {
  const soap::Fault fault{
      .code = soap::FaultCode::receiver,
      .reason = fmt::format("outcome unknown: {}; send it again with the same MessageID, "
                            "Idempotency-Key or message number",
                            cause),
      .http_status = 503,
      .outcome = soap::Outcome::unknown};
  return refusal({fault, version}, {});
}

}  // namespace rmproxy::core
