#include "proxy/core/source/sequence_scope.h"

#include <algorithm>
#include <cctype>

#include "proxy/core/runtime/callers.h"
#include "proxy/core/runtime/cookies.h"
#include "proxy/core/runtime/passed_headers.h"
#include "proxy/secrets/redaction.h"

namespace rmproxy::core {
namespace {

constexpr std::string_view session_mark = " session ";

// A place proves nothing, so the name must be as hard to guess as a UUID.
bool names_a_secret_session(const store::Message& message) {
  const auto is_hex = [](unsigned char c) { return std::isxdigit(c) != 0; };
  return std::ranges::count_if(find_header(message.http_headers, session_header), is_hex) >= 32;
}

bool lends_credentials(const store::Outbound& record, const Endpoint& endpoint) {
  const bool is_shared = endpoint.settings().sequence == SequenceScope::shared;
  return std::ranges::any_of(to_headers(record.http_headers), [&](const http::Header& header) {
    return equal_ignoring_case(header.name, "Authorization")
               ? is_shared
               : secrets::is_named_like_a_secret(header.name);
  });
}

}  // namespace

// A sequence keeps one version of SOAP, so a caller that uses both gets two.
std::string scope_of(const Delivery& delivery) {
  const EndpointSettings& settings = delivery.endpoint().settings();
  const store::Origin& origin = delivery.origin;
  const std::string format =
      settings.policy.soap ? std::string() : std::to_string(delivery.message()->format);
  if (settings.sequence == SequenceScope::shared) return scoped(origin.endpoint, {}, format);
  // A caller's own sequence is its session.
  if (settings.keeps_session && origin.inbound != SequenceId{} && origin.source.empty()) {
    return scoped(origin.endpoint, origin.caller,
                  format + std::string(session_mark) + to_string(origin.inbound));
  }
  // One that it names outlasts its credentials.
  const std::string session = session_named_in(*delivery.message());
  const bool outlasts = settings.keeps_session && names_a_secret_session(*delivery.message());
  const std::string place(outlasts ? place_of(origin.caller) : "");
  return scoped(origin.endpoint, place.empty() ? origin.caller : place, format + session);
}

std::string session_named_in(const store::Message& message) {
  const std::string_view name = trim(find_header(message.http_headers, session_header));
  return name.empty() ? std::string() : std::string(session_mark) + digest_of(name);
}

bool keep_cookies(store::Outbound& record, const Endpoint& endpoint, const Answer& answer,
                  bool has_changed_credentials) {
  if (answer.passed.cookies.empty()) return false;
  Clients clients = Clients::several;
  if (record.scope.empty() || record.scope.find(session_mark) != std::string::npos ||
      endpoint.settings().sequence == SequenceScope::per_exchange) {
    clients = Clients::one;
  } else if (has_changed_credentials || lends_credentials(record, endpoint)) {
    clients = Clients::several_with_ones_credentials;
  }
  return keep_own_cookies(record.cookies, answer.passed.cookies,
                          find_header(record.http_headers, "Cookie"), clients);
}

}  // namespace rmproxy::core
