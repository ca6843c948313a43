#include "proxy/core/destination/notices.h"

#include <fmt/core.h>

#include "base/text.h"
#include "proxy/soap/escape.h"

namespace rmproxy::core {

std::string ticket_url(const Settings& settings, const Delivery& delivery) {
  std::string url;
  append(url, settings.public_url, tickets_path, ticket_of(delivery));
  return url;
}

soap::Fault fault_about(const Settings& settings, const Delivery& request, std::string_view cause,
                        bool not_delivered) {
  const std::string id = to_string(request.id());
  soap::Fault fault{.code = soap::FaultCode::receiver};
  // Other subscribers may have got their copies.
  const std::string whose =
      request.origin.source.empty() ? "" : " for " + request.endpoint().shown_name;
  fault.reason = fmt::format("message {}{}: {}: {}", id, whose,
                             not_delivered ? "not delivered" : "outcome unknown", cause);
  std::string ticket;
  if (!not_delivered) {
    const std::string url = ticket_url(settings, request);
    fault.reason += ". Its ticket is " + url;
    ticket = fmt::format("<Ticket>{}</Ticket><Location>{}</Location>", ticket_of(request),
                         soap::escaped(url));
  }
  fault.detail =
      soap::outcome_detail(not_delivered ? soap::Outcome::not_delivered : soap::Outcome::unknown,
                           fmt::format("<Id>{}</Id>", id), ticket);
  return fault;
}

soap::Fault fault_about(const Settings& settings, const Delivery& request) {
  switch (request.state()) {
    case State::withdrawn:
    case State::dead:
    case State::expired:
    case State::discarded:
    case State::in_doubt:
      return fault_about(settings, request, request.progress.cause,
                         is_certainly_undelivered(request));
    case State::unmatched:  // Its cause quotes the configuration, which is not for callers.
      return fault_about(settings, request, "no subscription takes it", true);
    case State::waiting:
      return fault_about(settings, request, "it waits for its conversation to start", false);
    case State::queued:
    case State::held:
      return fault_about(settings, request, "it is still queued, and will be sent", false);
    case State::replied:
      return fault_about(settings, request, "it was answered, but the reply is no longer kept",
                         false);
    default:
      return fault_about(settings, request, "no reply has come yet", false);
  }
}

bool is_certainly_undelivered(const Delivery& delivery) {
  const State state = delivery.state();
  if (state == State::unmatched) return delivery.progress.attempts == 0;
  return (state == State::withdrawn || state == State::dead || state == State::expired ||
          state == State::discarded) &&
         delivery.progress.redeliveries == 0;
}

Outgoing notice_about(const Settings& settings, const CallerDialect& spoken,
                      const Delivery& request) {
  if (request.state() == State::delivered) return receipt();
  Outgoing fault = fault_message(spoken, fault_about(settings, request), settings.public_url);
  if (request.state() != State::withdrawn) fault.ticket_url = ticket_url(settings, request);
  return fault;
}

}  // namespace rmproxy::core
