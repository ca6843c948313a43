#include "proxy/tracking/service.h"

#include "proxy/core/runtime/outgoing.h"
#include "proxy/soap/xop.h"
#include "proxy/tracking/contract.h"

namespace rmproxy::tracking {
namespace {

constexpr const char* service_path = "/rmproxy/tracking";
// A question is one ticket, so gSOAP is never shown much.
constexpr soap::Limits question_limits{.max_message_size = 64 << 10, .max_depth = 32};

core::CallerDialect voice_of(const soap::Message& message) {
  core::CallerDialect voice{.addressed = message.addressing.version.has_value(),
                    .message_id = message.addressing.message_id};
  voice.dialect.soap = message.payload.version;
  if (voice.addressed) voice.dialect.addressing = *message.addressing.version;
  return voice;
}

http::Response refusal(const core::CallerDialect& voice, const soap::Fault& fault) {
  return core::to_response(core::fault_message(voice, fault, {}));
}

http::Response answer(const core::CallerDialect& voice, const Question& question,
                      const engine::FrontDoor::TicketResult& result) {
  if (!result) {
    http::Response response = refusal(voice, result.error());
    engine::add_challenge(response);
    return response;
  }
  if (!*result) return refusal(voice, {.reason = std::string(core::unknown_ticket)});
  return core::to_response(
      {.dialect = voice.dialect,
       .payload = soap::make_payload(voice.dialect.soap, write_answer(question, **result)),
       .addressed = voice.addressed,
       .action = action_of_answer(question),
       .relates_to = voice.message_id});
}

void inline_reply(core::TicketStatus& status) {
  if (status.wants_inlining && status.response) {
    soap::inline_parts(status.response->headers, status.response->body);
  }
}

void take_question(engine::FrontDoor& door, net::Loop& loop, const http::ReceivedRequest& request,
                   const std::shared_ptr<net::Responder>& responder) {
  auto message =
      soap::read_message(request.headers, request.body, soap::Role::request, question_limits);
  if (!message) {
    responder->respond(core::refusal(message.error(), {}));
    return;
  }
  soap::remove_credentials(*message);  // The front door reads them in the request itself.
  const core::CallerDialect voice = voice_of(*message);
  const Result<Question> question = read_question(*message);
  if (!question) {
    responder->respond(refusal(voice, {.reason = question.error().message}));
    return;
  }
  door.look_up_ticket(
      question->ticket, request, question->wants_reply,
      [&loop, responder, voice, question = *question](auto result) {
        // A reply may be large, and the main loop has better things to do.
        loop.offload([responder, voice, question, result = std::move(result)]() mutable {
          if (result && *result && question.wants_reply) inline_reply(**result);
          responder->respond(answer(voice, question, result));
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
