#include "proxy/security/jwt_verifier.h"

#include <fmt/core.h>

#include "base/digests.h"
#include "base/log.h"
#include "base/text.h"
#include "proxy/security/credentials.h"
#include "proxy/security/json_fields.h"
#include "proxy/soap/namespaces.h"

namespace rmproxy::security {
namespace {

using Flaw = SigningKeys::Flaw;

constexpr Duration keys_fresh_for = std::chrono::minutes(5);
constexpr Duration least_between_fetches{1000};
constexpr std::size_t max_verified = 10'000;
constexpr std::size_t longest_subject = 255;

soap::Fault bad_token(std::string_view objection) {
  return {.subcodes = {{std::string(soap::ns::wsse), "FailedAuthentication"}},
          .reason = fmt::format("the bearer token {}", objection),
          .http_status = 401};
}

std::string_view objection_to(Flaw flaw) {
  if (flaw == Flaw::malformed) return "is not a signed JWT that can be read here";
  if (flaw == Flaw::algorithm) return "must be signed with RSA or ECDSA";
  return flaw == Flaw::signature ? "has a wrong signature" : "is signed with no key of the issuer";
}

Instant instant_of(double seconds) {
  constexpr double far_off = 1e11;
  return Instant(
      std::chrono::seconds(static_cast<std::int64_t>(std::clamp(seconds, 0.0, far_off))));
}

bool is_meant_for(const boost::json::object& claims, std::string_view audience) {
  const auto is_it = [&](const boost::json::value& each) {
    return each.is_string() && each.get_string() == audience;
  };
  const boost::json::value* named = claims.if_contains("aud");
  if (named == nullptr) return false;
  return named->is_array() ? std::ranges::any_of(named->get_array(), is_it) : is_it(*named);
}

// It goes into records and an HTTP header.
bool is_usable_subject(std::string_view subject) {
  return !subject.empty() && subject.size() <= longest_subject && trim(subject) == subject &&
         std::ranges::none_of(subject, [](unsigned char c) { return c < ' ' || c == 0x7F; });
}

Result<Url> keys_url_in(std::string_view discovery, const JwtIssuer& issuer) {
  const boost::json::object document = object_in(discovery);
  if (text_at(document, "issuer") != issuer.name)
    return Error{"it does not name this issuer; check issuer, or set jwks_url"};
  Result<Url> url = Url::parse(text_at(document, "jwks_uri"));
  const Url& source = *issuer.discovery_url;
  if (url && (url->tls || (!source.tls && url->authority == source.authority))) return url;
  return Error{"it has no jwks_uri with https; set jwks_url"};
}

}  // namespace

std::string_view bearer_token_in(const http::Headers& headers) {
  constexpr std::string_view scheme = "Bearer ";
  const std::string_view value = http::find(headers, "Authorization");
  if (!equal_ignoring_case(value.substr(0, scheme.size()), scheme)) return {};
  return trim(value.substr(scheme.size()));
}

JwtVerifier::Claims JwtVerifier::read_claims(std::string_view payload) const {
  const boost::json::object claims = object_in(payload);
  const std::optional<double> end = number_at(claims, "exp");
  const std::optional<double> start = number_at(claims, "nbf");
  std::string subject = text_at(claims, "sub");
  if (text_at(claims, "iss") != issuer_.name) return {"is from another issuer (iss)"};
  if (!is_meant_for(claims, issuer_.audience)) return {"is for another audience (aud)"};
  if (!end) return {"has no time of expiry (exp)"};
  if (!start && claims.contains("nbf")) return {"has a start (nbf) that is no number"};
  if (!is_usable_subject(subject)) return {"has no subject (sub) of one short line"};
  return {"", std::move(subject), instant_of(start.value_or(0)), instant_of(*end)};
}

Result<JwtVerifier::Claims, Flaw> JwtVerifier::claims_of(std::string_view token) {
  std::string digest = sha256(token);
  std::unique_lock lock(mutex_);
  if (const auto known = verified_.find(digest); known != verified_.end()) return known->second;
  const std::shared_ptr<const SigningKeys> keys = keys_;
  lock.unlock();

  const Result<std::string, Flaw> payload = keys->verified_payload(token);
  if (!payload) return payload.error();
  Claims claims = read_claims(*payload);

  lock.lock();
  if (verified_.size() >= max_verified) verified_.clear();
  if (keys == keys_) verified_.emplace(std::move(digest), claims);
  return claims;
}

Inquiry::Need JwtVerifier::need_for(std::string_view token, Instant now) {
  const Result<Claims, Flaw> claims = claims_of(token);
  const std::lock_guard lock(mutex_);
  if (between_fetches_.lasts_at(now)) return Need::nothing;
  if (!claims && claims.error() == Flaw::unknown_key) return Need::first;
  if (while_fresh_.lasts_at(now) || keys_->empty()) return Need::nothing;
  return has_failed_ ? Need::in_background : Need::first;
}

Result<std::string, soap::Fault> JwtVerifier::subject_of(std::string_view token, Instant now) {
  Result<Claims, Flaw> claims = claims_of(token);
  if (!claims) {
    const std::lock_guard lock(mutex_);
    if (claims.error() != Flaw::unknown_key || !has_failed_)
      return bad_token(objection_to(claims.error()));
    return soap::Fault{
        .code = soap::FaultCode::receiver,
        .reason = "the keys of the token's issuer cannot be fetched; send it again later",
        .http_status = 503};
  }
  if (!claims->objection.empty()) return bad_token(claims->objection);
  const auto untimely = [&](std::string_view what, Instant time) {
    return bad_token(fmt::format("{} {}, and here it is {}; get a new one, or check the clocks",
                                 what, format_date_time(time), format_date_time(now)));
  };
  if (now - issuer_.clock_tolerance >= claims->expires_at)
    return untimely("expired at", claims->expires_at);
  if (now + issuer_.clock_tolerance < claims->not_before)
    return untimely("is good only from", claims->not_before);
  return std::move(claims->subject);
}

Result<http::Request> JwtVerifier::request(Instant /*now*/) {
  const std::lock_guard lock(mutex_);
  return http::Request{.method = "GET",
                       .url = keys_url_ ? keys_url_ : issuer_.discovery_url,
                       .transport = issuer_.transport,
                       .headers = {{"Accept", "application/json, application/jwk-set+json"}},
                       .timeout = timeout};
}

Result<> JwtVerifier::take_document(const http::Exchanged& exchanged) {
  if (!exchanged) return Error{exchanged.error().cause};
  if (exchanged->status != 200) return Error{fmt::format("it answered HTTP {}", exchanged->status)};
  if (!keys_url_) {
    Result<Url> url = keys_url_in(exchanged->body.view(), issuer_);
    if (!url) return url.error();
    keys_url_ = std::make_shared<const Url>(std::move(*url));
    return {};
  }
  SigningKeys keys = SigningKeys::in(exchanged->body.view());
  if (keys.empty()) return Error{"it lists no signing key of ECDSA, or of RSA with 2048 bits"};
  keys_ = std::make_shared<const SigningKeys>(std::move(keys));
  verified_.clear();
  return {};
}

bool JwtVerifier::read(const http::Exchanged& exchanged, Instant now) {
  const std::lock_guard lock(mutex_);
  const std::shared_ptr<const Url> asked = keys_url_ ? keys_url_ : issuer_.discovery_url;
  const Result<> taken = take_document(exchanged);
  if (taken && asked == issuer_.discovery_url) return false;
  has_failed_ = !taken;
  keys_url_ = issuer_.keys_url;
  if (taken) {
    while_fresh_.begin(now, keys_fresh_for);
    between_fetches_.begin(now, least_between_fetches);
  } else {
    between_fetches_.begin_longer(now, least_between_fetches);
    log::warning({}, "cannot fetch the keys for callers' tokens from {}{}: {}", asked->authority,
                 asked->path(), taken.error().message);
  }
  return true;
}

}  // namespace rmproxy::security
