#include "proxy/security/login.h"

#include <algorithm>

#include "proxy/security/token_source.h"
#include "proxy/soap/namespaces.h"
#include "proxy/soap/renewal.h"

namespace rmproxy::security {

bool is_same_header(std::string_view one, std::string_view other) {
  const auto folded = [](char c) { return c == '_' ? '-' : to_lower(c); };
  return std::ranges::equal(one, other, {}, folded, folded);
}

std::vector<std::string> Login::secrets() const {
  std::vector<std::string> all;
  if (tokens) all = tokens->client().secrets();
  const auto add_without_scheme = [&](const std::string& value) {
    all.push_back(value.substr(value.find(' ') + 1));
  };
  if (!credentials.password.empty()) {
    all.push_back(credentials.password);
    add_without_scheme(write_basic(credentials));
  }
  if (!bearer_token.empty()) all.push_back(bearer_token);
  for (const AddedHeader& header : added_headers) {
    if (!header.is_secret) continue;
    all.push_back(header.value);
    add_without_scheme(header.value);
  }
  return all;
}

std::string Login::authorization() const {
  if (scheme == Scheme::basic) return write_basic(credentials);
  return scheme == Scheme::bearer ? "Bearer " + bearer_token : "";
}

void Login::authorize(http::Headers& headers) const {
  const auto strip = [&](std::string_view name) {
    std::erase_if(headers,
                  [&](const http::Header& each) { return is_same_header(each.name, name); });
  };
  for (const std::string& name : stripped_headers) strip(name);
  for (const AddedHeader& header : added_headers) {
    strip(header.name);
    headers.push_back({header.name, header.value});
  }
  std::string value = authorization();
  if (value.empty()) return;
  strip("Authorization");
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
  return std::ranges::any_of(fault.subcodes, [&](const QName& code) {
    return code.ns == soap::ns::wsse || code.ns == wss4j;
  });
}

}  // namespace rmproxy::security
