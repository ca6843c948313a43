#include "proxy/channel/addressees.h"

#include "base/log.h"

namespace rmproxy::channel {

Addressees::Choice Addressees::choose(const EndpointSettings& settings) const {
  if (settings.other_to.empty()) return {settings.first_to()};
  if (const auto taken = taken_.find(settings.name); taken != taken_.end()) {
    if (taken->second == settings.to) return {settings.to};
    if (taken->second == settings.other_to) return {settings.other_to};
  }
  return {settings.to, settings.other_to};
}

void Addressees::on_answer(const std::string& endpoint, const std::string& to,
                           const Answer& answer) {
  if (is_misaddressed(answer)) {
    const auto taken = taken_.find(endpoint);
    if (taken != taken_.end() && taken->second == to) taken_.erase(taken);
  } else if (!answer.failure && answer.response.status / 100 == 2 && taken_[endpoint] != to) {
    taken_[endpoint] = to;
    log::info({.endpoint = endpoint}, "the target takes messages whose wsa:To is {}", to);
  }
}

bool is_misaddressed(const Answer& answer) {
  return answer.decoded && answer.decoded->message.fault &&
         soap::is_about_destination(*answer.decoded->message.fault);
}

}  // namespace rmproxy::channel
