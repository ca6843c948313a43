#include "proxy/core/judgement.h"

#include <fmt/core.h>

namespace rmproxy::core {

Judgement judge(const Answer& answer) {
  using enum Judgement::Kind;
  if (answer.failure) {
    const bool written = answer.failure->kind != http::Failure::Kind::not_sent;
    return {written ? in_doubt : not_taken, answer.failure->cause};
  }
  const int status = answer.response.status;
  const soap::Fault* fault =
      answer.decoded && answer.decoded->message.fault ? &*answer.decoded->message.fault : nullptr;
  if (fault == nullptr && status / 100 == 2) return {};

  std::string cause = fmt::format("the receiver answered HTTP {}", status);
  if (fault != nullptr) {
    cause += fmt::format(" with a {} fault: {}",
                         fault->code == soap::FaultCode::receiver ? "Receiver" : "Sender",
                         fault->reason);
  }
  if (fault != nullptr && fault->reason == store_failed_reason) return {in_doubt, cause};
  if (status == 401 || status == 403 || status == 407) return {denied, cause};
  if (status == 404 || status == 408 || status == 429 || status == 503) return {not_taken, cause};
  if (fault != nullptr) {
    return {fault->code == soap::FaultCode::receiver ? service_fault : bad_message, cause};
  }
  if (status == 400 || status == 413 || status == 415) return {bad_message, cause};
  if (status == 500 || status == 502 || status == 504) return {in_doubt, cause};
  return {not_taken, cause};
}

}  // namespace rmproxy::core
