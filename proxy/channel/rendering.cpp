#include "proxy/channel/rendering.h"

#include <fmt/core.h>

#include "proxy/core/runtime/cookies.h"
#include "proxy/core/runtime/passed_headers.h"
#include "proxy/rm/codec.h"
#include "proxy/soap/filling.h"

namespace rmproxy::channel {
namespace {

using core::Outgoing;

struct Draft {
  soap::Payload payload;
  std::string action;
  std::string header_blocks;
};

Draft draft_of(const Outgoing& outgoing, std::string_view to) {
  rm::Dialect dialect = outgoing.dialect;
  Draft draft = outgoing.message
                    ? Draft{core::payload_of(*outgoing.message), outgoing.message->action}
                    : Draft{rm::make_payload(dialect, outgoing.content.body), outgoing.action};
  if (draft.action.empty() && outgoing.content.sequence) draft.action = "urn:rmproxy:message";
  if (draft.payload.version != dialect.soap) {
    // One that cannot be converted goes as it is, and its receiver's fault will say why.
    if (auto converted = soap::convert(draft.payload, dialect.soap))
      draft.payload = std::move(*converted);
    dialect.soap = draft.payload.version;
  }
  draft.header_blocks.reserve(1000);
  if (outgoing.addressed) {
    soap::write_addressing(draft.header_blocks, dialect.soap,
                           {.version = dialect.addressing,
                            .action = draft.action,
                            .to = to,
                            .to_parameters = outgoing.to.parameter_headers,
                            .message_id = outgoing.message_id,
                            .relates_to = outgoing.relates_to,
                            .reply_to = outgoing.reply_to,
                            .fault_to = outgoing.fault_to});
  }
  rm::write_headers(draft.header_blocks, dialect, outgoing.content);
  return draft;
}

void add_marks(http::Headers& headers, const Outgoing::Marks& marks,
               const std::string& message_id) {
  if (!marks.keeps_callers_key) http::erase(headers, core::idempotency_header);
  if (std::string& key = http::value_of(headers, core::idempotency_header); key.empty())
    key = message_id;
  if (!marks.trail.empty()) {
    http::erase(headers, core::addressee_header);
    headers.push_back({std::string(core::trail_header), marks.trail});
  }
  if (marks.redeliveries == 0) return;
  // A repeat by a proxy before us stays flagged.
  std::string& flag = http::value_of(headers, core::redelivery_header);
  const int earlier = flag.empty() ? 0 : parse_integer<std::uint16_t>(flag).value_or(1);
  flag = std::to_string(earlier + marks.redeliveries);
}

http::Headers headers_of(const Outgoing& outgoing) {
  http::Headers headers;
  if (outgoing.headers || outgoing.message) {
    headers =
        core::to_headers(outgoing.headers ? *outgoing.headers : outgoing.message->http_headers);
  }
  if (outgoing.marks) add_marks(headers, *outgoing.marks, outgoing.message_id);
  if (!outgoing.cookies.empty()) {
    std::string& own = http::value_of(headers, "Cookie");
    own = core::with_cookies(own, outgoing.cookies);
  }
  if (!outgoing.ticket_url.empty()) headers.push_back({"Location", outgoing.ticket_url});
  return headers;
}

int status_of(const Outgoing& outgoing) {
  // A fault in a response queue is not the poll's.
  if (!outgoing.message || outgoing.content.message_pending) return 200;
  const store::Message& message = *outgoing.message;
  // Under any other status, RM clients take a reply's fault for a failure of the transport.
  const bool is_reply_on_sequence = !outgoing.message_id.empty();
  if (message.http_status >= 400 && is_reply_on_sequence) return 500;
  const bool is_converted =
      core::is_soap(message) && soap::Version{message.format} != outgoing.dialect.soap;
  // SOAP 1.1 has no other status for a fault.
  return message.http_status == 400 && is_converted ? 500 : message.http_status;
}

}  // namespace

http::Response to_response(const Outgoing& outgoing) {
  if (outgoing.kind == Outgoing::Kind::receipt) return {202, headers_of(outgoing)};
  http::Response response{status_of(outgoing), headers_of(outgoing)};
  if (const core::MessagePtr& page = outgoing.message; page && !core::is_soap(*page)) {
    if (!page->content_type.empty())
      response.headers.push_back({"Content-Type", page->content_type});
    response.body = {page->tail};
    return response;
  }
  Draft draft = draft_of(outgoing, outgoing.to.address);
  soap::fill(response, draft.payload, std::move(draft.header_blocks));
  return response;
}

http::Request to_request(const Outgoing& outgoing, std::string_view to, bool as_mtom) {
  if (outgoing.kind == Outgoing::Kind::probe)
    return {.method = "GET", .headers = headers_of(outgoing)};
  http::Request request{.headers = headers_of(outgoing)};
  Draft draft = draft_of(outgoing, to);
  if (as_mtom) draft.payload = soap::as_mtom(std::move(draft.payload));
  soap::fill(request, draft.payload, std::move(draft.header_blocks),
             outgoing.soap_action ? *outgoing.soap_action : draft.action);
  return request;
}

std::size_t effort_to_convert(const Outgoing& outgoing) {
  const core::MessagePtr& message = outgoing.message;
  const bool is_converted =
      message && core::is_soap(*message) && soap::Version{message->format} != outgoing.dialect.soap;
  return is_converted ? outgoing.size() : 0;
}

http::Response refusal(const soap::Unreadable& unreadable, std::string_view node) {
  core::CallerDialect spoken{.addressed = unreadable.addressing.has_value(),
                             .message_id = unreadable.message_id};
  spoken.dialect.soap = unreadable.version;
  spoken.dialect.addressing = unreadable.addressing.value_or(AddressingVersion::v2005_08);
  return to_response(core::fault_message(spoken, core::as_refusal(unreadable.fault), node));
}

http::Response refusal(int status, std::string reason, soap::Version version) {
  const soap::FaultCode code = status >= 500 ? soap::FaultCode::receiver : soap::FaultCode::sender;
  return refusal({{.code = code, .reason = std::move(reason), .http_status = status}, version});
}

http::Response outcome_unknown(std::string_view cause, soap::Version version) {
  const soap::Fault fault{
      .code = soap::FaultCode::receiver,
      .reason = fmt::format("outcome unknown: {}; send it again with the same MessageID, "
                            "Idempotency-Key or message number",
                            cause),
      .http_status = 503,
      .outcome = soap::Outcome::unknown};
  return refusal({fault, version});
}

}  // namespace rmproxy::channel
