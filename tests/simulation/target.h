// What the simulation's targets have in common: how they answer, and when they refuse a letter.
#pragma once

#include "proxy/channel/rendering.h"
#include "proxy/rm/codec.h"
#include "tests/simulation/ledger.h"
#include "tests/simulation/letters.h"

namespace rmproxy::simulation {

inline core::CallerDialect dialect_spoken_in(const core::Decoded& request) {
  const soap::Addressing& addressing = request.message.addressing;
  return {{request.content.version.value_or(rm::Version::v1_1), request.message.payload.version,
           addressing.version.value_or(AddressingVersion::v2005_08)},
          addressing.version.has_value(),
          addressing.message_id};
}

inline http::Response fault_for(const core::Decoded& request, const soap::Fault& fault) {
  return channel::to_response(core::fault_message(dialect_spoken_in(request), fault, {}));
}

inline core::Outgoing reply_to(const core::Decoded& request) {
  const core::CallerDialect spoken = dialect_spoken_in(request);
  core::Outgoing reply = letter_message(spoken.dialect, answer_to_ask, letter_in(request.message));
  reply.addressed = spoken.addressed;
  reply.relates_to = spoken.message_id;
  return reply;
}

inline http::Response with_body(std::string text) { return {.body = {Bytes(std::move(text))}}; }

inline std::string identifier_in(const rm::Content& content) {
  if (content.sequence) return content.sequence->identifier;
  if (const auto* close = std::get_if<rm::CloseSequence>(&content.body)) return close->identifier;
  if (const auto* end = std::get_if<rm::TerminateSequence>(&content.body)) return end->identifier;
  return content.ack_requests.empty() ? std::string() : content.ack_requests.front();
}

inline http::Response control(const core::Decoded& request, rm::Content content) {
  core::Outgoing response =
      core::control_message(dialect_spoken_in(request).dialect, std::move(content));
  response.relates_to = request.message.addressing.message_id;
  return channel::to_response(response);
}

inline http::Response rm_fault(const core::Decoded& request, rm::FaultKind kind) {
  return fault_for(request, rm::make_fault(dialect_spoken_in(request).dialect,
                                           {kind, identifier_in(request.content)}, "no"));
}

class Target : public Host {
 public:
  Target(World& world, Ledger& ledger, const Scenario& scenario)
      : world_(world), ledger_(ledger), scenario_(scenario) {}

 protected:
  // Unset if the service will act on it.
  std::optional<http::Response> refusal_of(const core::Decoded& request) {
    Letter& letter = ledger_.letter(letter_in(request.message));
    if (world_.strikes(scenario_.faults.service / 4)) sick_until_ = world_.now() + 1500ms;
    const bool is_sick = world_.now() < sick_until_;
    if (!letter.is_poison && !is_sick && !world_.strikes(scenario_.faults.service)) {
      return std::nullopt;
    }
    const bool faults = letter.is_poison || is_sick || world_.chance.percent(40);
    letter.refused_by_service = letter.refused_by_service || faults || letter.is_ask;
    if (!faults) return turning_away(letter);
    const bool blames_letter = letter.is_poison && !letter.blames_itself;
    return fault_for(request,
                     {.code = blames_letter ? soap::FaultCode::sender : soap::FaultCode::receiver,
                      .reason = "the service refuses it"});
  }

  World& world_;
  Ledger& ledger_;
  const Scenario& scenario_;

 private:
  http::Response turning_away(Letter& letter) {
    const int status = world_.chance.pick({200, 200, 302, 401, 403, 404, 429, 500, 503, 503});
    letter.refused_by_service = letter.refused_by_service || status == 403;
    if (status == 429) return {.status = status, .headers = {{"Retry-After", "1"}}};
    if (status != 200) return {.status = status};
    return with_body(world_.chance.pick({"<!DOCTYPE html><title>Back soon</title>", "ERROR"}));
  }

  Instant sick_until_{};
};

}  // namespace rmproxy::simulation
