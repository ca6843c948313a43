#include "proxy/channel/addressees.h"

#include "base/log.h"

namespace rmproxy::channel {

Addressees::Choice Addressees::choose(const core::EndpointSettings& settings) const {
  if (settings.other_to.empty()) return {settings.first_to()};
  const std::lock_guard lock(mutex_);
  if (const auto taken = taken_.find(settings.name); taken != taken_.end()) {
    if (taken->second == settings.to) return {settings.to};
    if (taken->second == settings.other_to) return {settings.other_to};
  }
  return {settings.to, settings.other_to};
}

bool Addressees::learn(const std::string& endpoint, std::string_view to, const Unpacked& answer) {
  const std::lock_guard lock(mutex_);
  std::string& taken = taken_[endpoint];
  if (answer.decoded && answer.decoded->message.fault &&
      soap::is_about_destination(*answer.decoded->message.fault)) {
    if (taken == to) taken.clear();
    return false;
  }
  if (answer.response.status / 100 == 2 && std::exchange(taken, to) != to) {
    log::info({.endpoint = endpoint}, "the target takes messages whose wsa:To is {}", to);
  }
  return true;
}

}  // namespace rmproxy::channel
