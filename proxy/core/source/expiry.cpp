#include "proxy/core/source/expiry.h"

#include "proxy/core/deliveries/story.h"

namespace rmproxy::core {

// Few messages are ever renewed, so that time is in their story and takes no room in the others.
Instant expiry_of(const Delivery& delivery) {
  const EndpointSettings& settings = delivery.endpoint().settings();
  if (!settings.lets_expire() || delivery.origin.kind == Kind::reply) return never;
  Instant start = delivery.origin.accepted_at;
  if (delivery.progress.story.find(renewed_note) != std::string::npos) {
    for (const Event& event : events_in(delivery.progress.story)) {
      if (event.text == renewed_note) start = event.at;
    }
  }
  return start + settings.expire_after;
}

void renew_expiry(Delivery& delivery, Instant now) {
  if (expiry_of(delivery) != never) add_event(delivery.progress.story, now, renewed_note);
}

}  // namespace rmproxy::core
