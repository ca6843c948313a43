#include "proxy/security/credentials.h"

#include <fmt/chrono.h>

#include "base/base64.h"
#include "base/digests.h"
#include "base/text.h"
#include "proxy/soap/escape.h"
#include "proxy/soap/namespaces.h"

namespace rmproxy::security {
namespace {

namespace chrono = std::chrono;

constexpr std::string_view password_text_type =
    "http://docs.oasis-open.org/wss/2004/01/"
    "oasis-200401-wss-username-token-profile-1.0#PasswordText";
constexpr std::string_view password_digest_type =
    "http://docs.oasis-open.org/wss/2004/01/"
    "oasis-200401-wss-username-token-profile-1.0#PasswordDigest";
constexpr std::string_view base64_encoding =
    "http://docs.oasis-open.org/wss/2004/01/"
    "oasis-200401-wss-soap-message-security-1.0#Base64Binary";

constexpr chrono::minutes timestamp_life{5};

}  // namespace

std::optional<UserAndPassword> read_basic(std::string_view authorization) {
  constexpr std::string_view scheme = "Basic ";
  if (!equal_ignoring_case(authorization.substr(0, scheme.size()), scheme)) return std::nullopt;
  const std::string pair = from_base64(trim(authorization.substr(scheme.size()))).value_or("");
  const std::size_t colon = pair.find(':');
  if (colon == std::string::npos) return UserAndPassword{};
  return UserAndPassword{pair.substr(0, colon), pair.substr(colon + 1)};
}

std::string write_basic(const UserAndPassword& credentials) {
  return "Basic " + to_base64(credentials.user + ':' + credentials.password);
}

std::optional<Scheme> scheme_of(const soap::UsernameToken& token) {
  if (token.type.empty() || token.type == password_text_type) return Scheme::token_text;
  if (token.type == password_digest_type) return Scheme::token_digest;
  return std::nullopt;
}

std::string password_digest(std::string_view nonce, std::string_view created,
                            std::string_view password) {
  return sha1(fmt::format("{}{}{}", nonce, created, password));
}

std::string write_token(Scheme scheme, const UserAndPassword& credentials, std::string_view nonce,
                        Instant now) {
  const std::string created = format_date_time(now);
  const bool is_digest = scheme == Scheme::token_digest;
  return fmt::format(R"(<wsse:UsernameToken xmlns:wsse="{}" xmlns:wsu="{}">)"
                     R"(<wsse:Username>{}</wsse:Username>)"
                     R"(<wsse:Password Type="{}">{}</wsse:Password>)"
                     R"(<wsse:Nonce EncodingType="{}">{}</wsse:Nonce>)"
                     R"(<wsu:Created>{}</wsu:Created></wsse:UsernameToken>)",
                     soap::ns::wsse, soap::ns::wsu, soap::escaped(credentials.user),
                     is_digest ? password_digest_type : password_text_type,
                     is_digest ? to_base64(password_digest(nonce, created, credentials.password))
                               : soap::escaped(credentials.password),
                     base64_encoding, to_base64(nonce), created);
}

std::string write_timestamp(Instant now) {
  return fmt::format(R"(<wsu:Timestamp xmlns:wsu="{}"><wsu:Created>{}</wsu:Created>)"
                     R"(<wsu:Expires>{}</wsu:Expires></wsu:Timestamp>)",
                     soap::ns::wsu, format_date_time(now), format_date_time(now + timestamp_life));
}

std::optional<Instant> parse_date_time(std::string_view text) {
  const std::string terminated(text);
  std::tm parts{};
  const char* rest = strptime(terminated.c_str(), "%Y-%m-%dT%T", &parts);
  if (rest == nullptr) return std::nullopt;
  std::string fraction;
  if (*rest == '.') {
    while (*++rest >= '0' && *rest <= '9') fraction += *rest;
  }
  fraction.resize(3, '0');
  if (*rest != '\0') rest = strptime(rest, "%z", &parts);

  const auto date = chrono::year(1900 + parts.tm_year) / (1 + parts.tm_mon) / parts.tm_mday;
  if (rest == nullptr || *rest != '\0' || !date.ok()) return std::nullopt;
  const chrono::seconds zone(parts.tm_gmtoff);
  return Instant(chrono::seconds(timegm(&parts)) - zone +
                 Duration(parse_integer<int>(fraction).value_or(0)));
}

std::string format_date_time(Instant instant) {
  const auto second = chrono::floor<chrono::seconds>(instant);
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}.{:03}Z", fmt::gmtime(second.time_since_epoch().count()),
                     (instant - second).count());
}

}  // namespace rmproxy::security
