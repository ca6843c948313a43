#include "proxy/tracking/service.h"

#include "proxy/channel/rendering.h"
#include "proxy/tracking/contract.h"

namespace rmproxy::tracking {
namespace {

constexpr const char* service_path = "/rmproxy/tracking";
// A question is one ticket, so gSOAP is never shown much.
constexpr soap::Limits question_limits{.max_message_size = 64 << 10, .max_depth = 32};

core::CallerDialect dialect_spoken_in(const soap::Message& message) {
  core::CallerDialect spoken{.addressed = message.addressing.version.has_value(),
                             .message_id = message.addressing.message_id};
  spoken.dialect.soap = message.payload.version;
  if (spoken.addressed) spoken.dialect.addressing = *message.addressing.version;
  return spoken;
}

http::Response refusal(const core::CallerDialect& spoken, const soap::Fault& fault) {
  return channel::to_response(core::fault_message(spoken, fault, {}));
}

http::Response answer(const core::CallerDialect& spoken, const Question& question,
                      const engine::FrontDoor::TicketResult& result) {
  if (!result) {
    http::Response response = refusal(spoken, result.error());
    channel::add_challenge(response);
    return response;
  }
  if (!*result) return refusal(spoken, {.reason = std::string(core::unknown_ticket)});
  const soap::Payload payload =
      soap::make_payload(spoken.dialect.soap, write_answer(question, **result));
  return channel::to_response(
      core::response_in(spoken, std::make_shared<const store::Message>(
                                    core::message_of(payload, action_of_answer(question)))));
}

void take_question(engine::FrontDoor& door, net::Loop& loop, const http::ReceivedRequest& request,
                   const std::shared_ptr<net::Responder>& responder) {
  auto message =
      soap::read_message(request.headers, request.body, soap::Role::request, question_limits);
  if (!message) {
    responder->respond(channel::refusal(message.error(), {}));
    return;
  }
  soap::remove_credentials(*message);  // The front door reads them in the request itself.
  const core::CallerDialect spoken = dialect_spoken_in(*message);
  const Result<Question> question = read_question(*message);
  if (!question) {
    responder->respond(refusal(spoken, {.reason = question.error().message}));
    return;
  }
  door.look_up_ticket(question->ticket, request, question->wants_reply,
                      [&loop, responder, spoken, question = *question](auto result) {
                        // A reply may be large, and the main loop has better things to do.
                        loop.offload([responder, spoken, question, result = std::move(result)] {
                          responder->respond(answer(spoken, question, result));
                        });
                      });
}

std::string ticket_in(const http::ReceivedRequest& request) {
  auto message =
      soap::read_message(request.headers, request.body, soap::Role::request, question_limits);
  if (!message) return {};
  soap::remove_credentials(*message);
  const Result<Question> question = read_question(*message);
  return question ? question->ticket : "";
}

}  // namespace

void mount_service(engine::FrontDoor& door, net::Loop& loop) {
  const auto handle = [&door, &loop](const http::ReceivedRequest& request,
                                     const std::shared_ptr<net::Responder>& responder) {
    if (request.method == "POST") {
      take_question(door, loop, request, responder);
    } else {
      responder->respond({.headers = {{"Content-Type", "text/xml; charset=utf-8"}},
                          .body = {Bytes(wsdl_for(door.public_url() + service_path))}});
    }
  };
  door.mount(service_path, {handle, ticket_in});
}

}  // namespace rmproxy::tracking
