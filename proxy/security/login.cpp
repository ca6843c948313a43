#include "proxy/security/login.h"

#include "proxy/soap/namespaces.h"
#include "proxy/soap/renewal.h"

namespace rmproxy::security {

std::string Login::authorization() const {
  if (scheme == Scheme::basic) return write_basic(credentials);
  return scheme == Scheme::bearer ? "Bearer " + bearer_token : "";
}

void Login::authorize(http::Headers& headers) const {
  std::string value = authorization();
  if (value.empty()) return;
  std::erase_if(headers, [](const http::Header& header) {
    return equal_ignoring_case(header.name, "Authorization");
  });
  headers.push_back({"Authorization", std::move(value)});
}

void Login::secure(http::Request& request, Instant now, std::string_view nonce) const {
  authorize(request.headers);
  if (!is_in_envelope()) return;
  soap::FreshCredentials fresh;
  if (timestamp) fresh.timestamp = write_timestamp(now);
  if (scheme && is_token(*scheme)) fresh.token = write_token(*scheme, credentials, nonce, now);
  soap::renew_credentials(request.headers, request.body, fresh);
}

bool is_about_security(const soap::Fault& fault) {
  constexpr std::string_view wss4j = "http://ws.apache.org/wss4j";  // CXF's SecurityError.
  return std::ranges::any_of(fault.subcodes, [&](const soap::QName& code) {
    return code.ns == soap::ns::wsse || code.ns == wss4j;
  });
}

}  // namespace rmproxy::security
