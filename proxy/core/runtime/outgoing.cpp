#include "proxy/core/runtime/outgoing.h"

#include "base/text.h"
#include "proxy/core/runtime/identifiers.h"
#include "proxy/core/runtime/passed_headers.h"
#include "proxy/rm/codec.h"
#include "proxy/soap/xop.h"

namespace rmproxy::core {
namespace {

std::string header_blocks_of(const Outgoing& outgoing, std::string_view to) {
  std::string blocks;
  blocks.reserve(1000);
  if (outgoing.addressed) {
    soap::write_addressing(blocks, outgoing.dialect.soap,
                           {.version = outgoing.dialect.addressing,
                            .action = outgoing.action,
                            .to = to,
                            .to_parameters = outgoing.to.parameter_headers,
                            .message_id = outgoing.message_id,
                            .relates_to = outgoing.relates_to,
                            .reply_to = outgoing.reply_to,
                            .fault_to = outgoing.fault_to,
                            .must_understand = outgoing.must_understand});
  }
  rm::write_headers(blocks, outgoing.dialect, outgoing.content);
  blocks += outgoing.header_blocks;
  return blocks;
}

// A repeat by a proxy before us stays flagged.
void flag_redelivery(http::Headers& headers, int redeliveries) {
  for (http::Header& header : headers) {
    if (!equal_ignoring_case(header.name, redelivery_header)) continue;
    header.value =
        std::to_string(parse_integer<std::uint16_t>(header.value).value_or(1) + redeliveries);
    return;
  }
  headers.push_back({std::string(redelivery_header), std::to_string(redeliveries)});
}

}  // namespace

Outgoing control_message(const rm::Dialect& dialect, rm::Content&& content) {
  Outgoing outgoing{.dialect = dialect,
                    .payload = rm::make_payload(dialect, content.body),
                    .action = rm::action_of(dialect, content)};
  outgoing.content = std::move(content);
  return outgoing;
}

soap::Fault as_refusal(soap::Fault fault) {
  const bool is_our_own = fault.subcodes.empty() && fault.header_blocks.empty();
  if (is_our_own && fault.outcome == soap::Outcome::unstated) {
    fault.outcome = soap::Outcome::not_delivered;
  }
  return fault;
}

Outgoing fault_message(const CallerDialect& spoken, const soap::Fault& fault, std::string_view node) {
  Outgoing outgoing{.dialect = spoken.dialect,
                    .payload = soap::make_payload(spoken.dialect.soap, fault, node),
                    .addressed = spoken.addressed,
                    .action = std::string(soap::action_of(fault, spoken.dialect.addressing)),
                    .relates_to = spoken.message_id,
                    .status = soap::http_status(spoken.dialect.soap, fault)};
  if (outgoing.status == 503) outgoing.http_headers.push_back({"Retry-After", "1"});
  return outgoing;
}

Outgoing application_message(const rm::Dialect& dialect, const store::Message& message) {
  Outgoing outgoing{.dialect = dialect,
                    .payload = payload_of(message),
                    .action = message.action,
                    .relates_to = message.relates_to,
                    .http_headers = to_headers(message.http_headers),
                    .status = message.http_status};
  if (outgoing.payload.version == dialect.soap) return outgoing;
  // One that cannot be converted goes as it is, and its receiver's fault will say why.
  if (Result<soap::Payload> converted = soap::convert(outgoing.payload, dialect.soap)) {
    outgoing.payload = std::move(*converted);
    if (outgoing.status == 400) outgoing.status = 500;  // SOAP 1.1 has no other status for a fault.
  } else {
    outgoing.dialect.soap = outgoing.payload.version;
  }
  return outgoing;
}

Outgoing delivery_message(const rm::Dialect& dialect, const store::Delivery& delivery,
                          const store::Message& message) {
  Outgoing outgoing = application_message(dialect, message);
  outgoing.message_id = message_id_of(delivery);
  if (delivery.origin.kind == store::Kind::reply) {
    outgoing.to = {delivery.origin.reply_address, delivery.origin.reply_parameters};
    outgoing.http_headers.clear();  // They were a response's.
    outgoing.wants_inlining = needs_inlining(message);
  }
  // A plain caller's key is unique only for that caller, whom the receiver may not tell apart.
  if (delivery.origin.inbound == store::SequenceId{}) {
    std::erase_if(outgoing.http_headers, [](const http::Header& header) {
      return equal_ignoring_case(header.name, idempotency_header);
    });
  }
  if (http::find(outgoing.http_headers, idempotency_header).empty()) {
    outgoing.http_headers.push_back({std::string(idempotency_header), outgoing.message_id});
  }
  if (!delivery.origin.trail.empty() && !delivery.origin.source.empty()) {
    std::erase_if(outgoing.http_headers, [](const http::Header& header) {
      return equal_ignoring_case(header.name, addressee_header);
    });
    outgoing.http_headers.push_back({std::string(trail_header), delivery.origin.trail});
  }
  if (delivery.progress.redeliveries > 0) {
    flag_redelivery(outgoing.http_headers, delivery.progress.redeliveries);
  }
  return outgoing;
}

http::Response to_response(Outgoing&& outgoing) {
  std::string blocks = header_blocks_of(outgoing, outgoing.to.address);
  http::Response response{.status = outgoing.status, .headers = std::move(outgoing.http_headers)};
  soap::fill(response, outgoing.payload, std::move(blocks));
  return response;
}

http::Request to_request(Outgoing&& outgoing, std::string_view address) {
  std::string blocks = header_blocks_of(outgoing, address);
  http::Request request{.headers = std::move(outgoing.http_headers),
                        .wants_inlining = outgoing.wants_inlining};
  soap::fill(request, outgoing.payload, std::move(blocks),
             outgoing.http_action ? *outgoing.http_action : outgoing.action);
  return request;
}

store::Message to_stored(Decoded&& decoded, const http::Headers& headers) {
  soap::Message& message = decoded.message;
  return {.format = static_cast<int>(message.payload.version),
          .content_type = std::move(message.payload.multipart_type),
          .head = std::move(message.payload.head),
          .tail = std::move(message.payload.tail),
          .action = std::move(message.action),
          .relates_to = std::move(message.addressing.relates_to),
          .http_headers = passed_headers(headers),
          .file = std::move(decoded.file)};
}

bool is_soap(const store::Message& message) { return message.format != 0; }

bool needs_inlining(const store::Message& reply) {
  return is_soap(reply) && soap::is_mtom(reply.content_type) &&
         find_header(reply.http_headers, takes_mtom_header).empty();
}

soap::Payload payload_of(const store::Message& message) {
  return {static_cast<soap::Version>(message.format), message.content_type, message.head,
          message.tail};
}

CallerDialect dialect_spoken_by(const store::Origin& origin) {
  CallerDialect spoken{.addressed = origin.caller_addressing != 0, .message_id = origin.caller_message_id};
  spoken.dialect.soap = static_cast<soap::Version>(origin.caller_format);
  if (spoken.addressed) {
    spoken.dialect.addressing = static_cast<soap::AddressingVersion>(origin.caller_addressing);
  }
  return spoken;
}

}  // namespace rmproxy::core
