#include "proxy/tracking/contract.h"

#include <fmt/core.h>
#include <soapH.h>

#include <TrackingBinding.nsmap>
#include <memory>
#include <sstream>

#include "proxy/channel/receiving.h"
#include "proxy/core/runtime/names.h"
#include "proxy/soap/escape.h"
#include "proxy/soap/package.h"

namespace rmproxy::tracking {
namespace {

constexpr std::string_view contract_namespace = "urn:rmproxy:tracking";

// Owns whatever gSOAP allocates for one message.
struct Runtime : ::soap {
  Runtime() : ::soap(SOAP_C_UTFSTRING | SOAP_XML_STRICT | SOAP_XML_TREE) {}
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime() { destroy(); }
};

template <typename Request>
Result<Question> read_as(const soap::Message& message, const char* tag) {
  std::istringstream envelope(soap::envelope_of(message.payload));
  Runtime runtime;
  runtime.is = &envelope;
  Request request;
  if (soap_begin_recv(&runtime) != SOAP_OK || soap_envelope_begin_in(&runtime) != SOAP_OK ||
      soap_recv_header(&runtime) != SOAP_OK || soap_body_begin_in(&runtime) != SOAP_OK ||
      request.soap_get(&runtime, tag, nullptr) == nullptr) {
    soap_set_fault(&runtime);
    const char* cause = soap_fault_string(&runtime);
    return Error{fmt::format("the request does not follow the contract at ?wsdl: {}",
                             cause != nullptr ? cause : "it needs one ticket")};
  }
  const std::string_view ticket = trim(request.ticket);
  return Question{std::string(ticket.substr(ticket.rfind('/') + 1)),
                  std::is_same_v<Request, _trk__GetReply>};
}

char* as_text(Runtime& runtime, std::string_view text) {
  return soap_strdup(&runtime, soap::escaped(text).c_str());
}

trk__Outcome to_contract(core::TicketStatus::Outcome outcome) {
  using enum core::TicketStatus::Outcome;
  switch (outcome) {
    case pending:
      return trk__Outcome::pending;
    case delivered:
      return trk__Outcome::delivered;
    case replied:
      return trk__Outcome::replied;
    case not_delivered:
      return trk__Outcome::not_delivered;
    case unknown:
      break;
  }
  return trk__Outcome::unknown;
}

trk__Status* to_contract(Runtime& runtime, const core::TicketStatus& status) {
  trk__Status* written = soap_new_trk__Status(&runtime);
  written->id = static_cast<LONG64>(status.id);
  written->outcome = to_contract(status.outcome);
  written->state = core::name_of(status.state);
  if (!status.cause.empty()) written->cause = as_text(runtime, status.cause);
  return written;
}

trk__Reply* to_contract(Runtime& runtime, const http::Response& response) {
  const std::string content = join(response.body);
  trk__Reply* reply = soap_new_trk__Reply(&runtime);
  reply->httpStatus = response.status;
  reply->contentType = as_text(runtime, http::find(response.headers, "Content-Type"));
  reply->content.__size = static_cast<int>(content.size());
  reply->content.__ptr = static_cast<unsigned char*>(soap_malloc(&runtime, content.size() + 1));
  std::ranges::copy(content, reply->content.__ptr);
  return reply;
}

}  // namespace

Result<Question> read_question(const soap::Message& message) {
  const QName& element = message.body_element;
  if (element.ns == contract_namespace && element.name == "GetStatus") {
    return read_as<_trk__GetStatus>(message, "trk:GetStatus");
  }
  if (element.ns == contract_namespace && element.name == "GetReply") {
    return read_as<_trk__GetReply>(message, "trk:GetReply");
  }
  return Error{fmt::format("the operations here are GetStatus and GetReply in the namespace {}",
                           contract_namespace)};
}

std::string write_answer(const Question& question, const core::TicketStatus& status) {
  std::ostringstream xml;
  Runtime runtime;
  runtime.os = &xml;
  runtime.prolog = "";  // It goes inside an envelope.
  if (question.wants_reply) {
    _trk__GetReplyResponse answer;
    answer.status = to_contract(runtime, status);
    if (status.response)
      answer.reply = to_contract(runtime, channel::response_to_ticket(*status.response));
    soap_write__trk__GetReplyResponse(&runtime, &answer);
  } else {
    _trk__GetStatusResponse answer;
    answer.status = to_contract(runtime, status);
    soap_write__trk__GetStatusResponse(&runtime, &answer);
  }
  return xml.str();
}

std::string action_of_answer(const Question& question) {
  return fmt::format("{}:Tracking:{}Response", contract_namespace,
                     question.wants_reply ? "GetReply" : "GetStatus");
}

std::string wsdl_for(const std::string& address) {
  constexpr std::string_view example = "http://127.0.0.1:8080/rmproxy/tracking";
  std::string wsdl =
#include "tracking_wsdl.inc"
      ;
  return wsdl.replace(wsdl.find(example), example.size(), soap::escaped(address));
}

}  // namespace rmproxy::tracking
