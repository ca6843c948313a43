#include "proxy/security/gate.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/base64.h"
#include "base/digests.h"
#include "proxy/security/jwt_verifier.h"
#include "proxy/soap/escape.h"
#include "proxy/soap/namespaces.h"

namespace rmproxy::security {
namespace {

constexpr const Account* nobody_yet = nullptr;

bool has_envelope(const http::ReceivedRequest& request) { return request.method == "POST"; }

// Basic is the only way to give a password without an envelope.
bool takes_basic(const Gate& gate, const http::ReceivedRequest& request) {
  return !gate.schemes.empty() && (gate.takes(Scheme::basic) || !has_envelope(request));
}

bool takes_token(const Gate& gate, const http::ReceivedRequest& request) {
  return has_envelope(request) && std::ranges::any_of(gate.schemes, is_token);
}

soap::Fault no_credentials(const Gate& gate, const http::ReceivedRequest& request) {
  std::string ways;
  const auto offer = [&](bool is_taken, std::string_view way) {
    if (is_taken) ways.append(ways.empty() ? "" : ", or ").append(way);
  };
  offer(takes_basic(gate, request), "HTTP Basic");
  offer(gate.jwt != nullptr, "a JWT as a bearer token");
  offer(takes_token(gate, request), "a WS-Security UsernameToken");
  offer(std::ranges::any_of(gate.accounts,
                            [](const auto& entry) {
                              return entry.second.password.empty() &&
                                     entry.second.jwt_subject.empty() &&
                                     !entry.second.subject.empty();
                            }),
        "a client certificate");
  offer(gate.takes_negotiate(), "Kerberos by HTTP Negotiate");
  std::string reason = "this endpoint is for known callers; authenticate with " + ways;
  if (!request.client_certificate.empty()) {
    reason += fmt::format(R"(; the certificate of "{}" is not enough)", request.client_certificate);
  }
  if (!request.principal.empty()) reason += "; no caller has the principal " + request.principal;
  const bool asks_for_ticket = gate.takes_negotiate() && request.principal.empty();
  return security_fault("FailedAuthentication", std::move(reason),
                        takes_basic(gate, request) || gate.jwt || asks_for_ticket ? 401 : 403);
}

// `proof_of` turns a password into what its owner would have sent.
template <typename Proof>
Verdict check_password(const Gate& gate, const http::ReceivedRequest& request,
                       const std::string& user, std::string_view given, Proof proof_of,
                       int http_status) {
  const auto found = gate.accounts.find(user);
  const Account unknown;  // Checked all the same, so that it takes as long.
  const Account& account = found == gate.accounts.end() ? unknown : found->second;
  if (!is_same_secret(given, proof_of(account.password)) || account.password.empty() ||
      (!account.subject.empty() && account.subject != request.client_certificate)) {
    return security_fault("FailedAuthentication",
                          "the name or password is wrong, or this caller's certificate is missing",
                          http_status);
  }
  return &account;
}

Verdict check_token(const Gate& gate, const http::ReceivedRequest& request,
                    const soap::UsernameToken& token) {
  const std::optional<Scheme> scheme = scheme_of(token);
  if (!scheme || !gate.takes(*scheme)) {
    return security_fault(
        "UnsupportedSecurityToken",
        fmt::format("the UsernameToken's Password must have the Type {}",
                    gate.takes(Scheme::token_digest) ? "#PasswordDigest" : "#PasswordText"));
  }
  const std::optional<std::string> nonce = from_base64(token.nonce);
  if (!nonce) return security_fault("InvalidSecurityToken", "the Nonce is not base64");
  if (scheme == Scheme::token_text) {
    return check_password(gate, request, token.user, token.password, std::identity(), 403);
  }
  if (nonce->empty() || token.created.empty()) {
    return security_fault("InvalidSecurityToken", "a password digest needs a Nonce and a Created");
  }
  const auto digest_of = [&](const std::string& password) {
    return password_digest(*nonce, token.created, password);
  };
  return check_password(gate, request, token.user, from_base64(trim(token.password)).value_or(""),
                        digest_of, 403);
}

// `text` may be empty. Otherwise it must lie in [earliest, latest].
std::optional<soap::Fault> check_time(std::string_view name, const std::string& text, Instant now,
                                      Instant earliest, Instant latest) {
  if (text.empty()) return std::nullopt;
  const std::optional<Instant> time = parse_date_time(text);
  if (!time) {
    return security_fault("InvalidSecurity",
                          fmt::format("{} is {}, which is not a time such as {}", name,
                                      soap::excerpt(text), format_date_time(now)));
  }
  if (*time >= earliest && *time <= latest) return std::nullopt;
  return security_fault(
      "MessageExpired",
      fmt::format("{} is {}, and here it is {}; check the clocks, and make it afresh for a resend",
                  name, format_date_time(*time), format_date_time(now)));
}

std::optional<soap::Fault> check_timestamp(const Gate& gate, const soap::Timestamp& timestamp,
                                           Instant now) {
  const bool has_end = !timestamp.expires.empty();
  if (!has_end && timestamp.created.empty()) {
    return security_fault("InvalidSecurity", "the Timestamp has neither Created nor Expires");
  }
  auto fault = check_time("the Timestamp's Expires", timestamp.expires, now, now, never);
  if (fault) return fault;
  return check_time("the Timestamp's Created", timestamp.created, now,
                    has_end ? Instant::min() : now - gate.clock_tolerance,
                    now + gate.clock_tolerance);
}

std::optional<soap::Fault> check_times(const Gate& gate, const soap::Security& security,
                                       const Account& account, Instant now) {
  if (security.token && security.token->user == account.name) {
    auto fault = check_time("the UsernameToken's Created", security.token->created, now,
                            now - gate.clock_tolerance, now + gate.clock_tolerance);
    if (fault) return fault;
  }
  if (security.timestamp) return check_timestamp(gate, *security.timestamp, now);
  if (!gate.require_timestamp) return std::nullopt;
  return security_fault("InvalidSecurity", "this endpoint requires a WS-Security Timestamp");
}

soap::Fault ambiguous_security() {
  return security_fault("InvalidSecurity", "there is more than one UsernameToken or Timestamp");
}

// Once an account has a jwt_subject, no other subject is admitted.
Result<std::string, soap::Fault> name_of_subject(const Gate& gate, const std::string& subject,
                                                 const std::string& certificate) {
  bool is_closed = false;
  for (const auto& [name, account] : gate.accounts) {
    if (account.jwt_subject == subject &&
        (account.subject.empty() || account.subject == certificate))
      return name;
    is_closed = is_closed || !account.jwt_subject.empty();
  }
  if (!is_closed) return std::string(jwt_prefix) + subject;
  return security_fault("FailedAuthentication",
                        fmt::format("the token's subject {} is no caller's jwt_subject, or that "
                                    "caller's certificate is missing",
                                    soap::excerpt(subject)));
}

}  // namespace

soap::Fault security_fault(std::string code, std::string reason, int http_status) {
  return {.subcodes = {{std::string(soap::ns::wsse), std::move(code)}},
          .reason = std::move(reason),
          .http_status = http_status};
}

bool Gate::takes(Scheme scheme) const { return std::ranges::count(schemes, scheme) != 0; }

bool Gate::takes_negotiate() const {
  return std::ranges::any_of(accounts,
                             [](const auto& entry) { return !entry.second.principal.empty(); });
}

Verdict Gate::check_address(const http::ReceivedRequest& request) const {
  if (allow_from.empty() || is_within(allow_from, request.peer_address)) return nobody_yet;
  return soap::Fault{.reason = fmt::format("the address {} is not in this endpoint's allow_from",
                                           request.peer_address),
                     .http_status = 403};
}

Verdict Gate::check_head(const http::ReceivedRequest& request) const {
  if (Verdict verdict = check_address(request); !verdict || !has_callers()) return verdict;
  if (!request.principal.empty()) {
    for (const auto& [name, account] : accounts) {
      if (account.principal == request.principal) return &account;
    }
  }
  if (!request.client_certificate.empty()) {
    for (const auto& [name, account] : accounts) {
      if (account.password.empty() && account.jwt_subject.empty() &&
          account.subject == request.client_certificate)
        return &account;
    }
  }
  const auto basic = read_basic(http::find(request.headers, "Authorization"));
  if (basic && takes_basic(*this, request)) {
    return check_password(*this, request, basic->user, basic->password, std::identity(), 401);
  }
  if (takes_token(*this, request)) return nobody_yet;
  return no_credentials(*this, request);
}

Verdict Gate::check(const http::ReceivedRequest& request, const soap::Message* message,
                    Instant now) const {
  Verdict verdict = check_head(request);
  if (!verdict || !has_callers()) return verdict;
  if (message == nullptr) return *verdict == nobody_yet ? no_credentials(*this, request) : verdict;

  const soap::Security none;
  const soap::Security& security = message->security ? *message->security : none;
  if (security.ambiguous) return ambiguous_security();
  if (*verdict == nobody_yet) {
    if (!security.token) return no_credentials(*this, request);
    verdict = check_token(*this, request, *security.token);
    if (!verdict) return verdict;
  }
  if (auto fault = check_times(*this, security, **verdict, now)) return std::move(*fault);
  return verdict;
}

std::string_view Gate::jwt_in(const http::ReceivedRequest& request) const {
  return jwt ? bearer_token_in(request.headers) : std::string_view();
}

Result<std::string, soap::Fault> Gate::check_jwt(const http::ReceivedRequest& request,
                                                 const soap::Message* message, Instant now) const {
  if (const Verdict verdict = check_address(request); !verdict) return verdict.error();
  const Result<std::string, soap::Fault> subject = jwt->subject_of(jwt_in(request), now);
  if (!subject) return subject.error();
  if (message != nullptr) {
    const soap::Security none;
    const soap::Security& security = message->security ? *message->security : none;
    if (security.ambiguous) return ambiguous_security();
    if (auto fault = check_times(*this, security, {.name = *subject}, now))
      return std::move(*fault);
  }
  return name_of_subject(*this, *subject, request.client_certificate);
}

void remove_own_credentials(const Account& account, http::Headers& headers,
                            soap::Message& message) {
  const auto is_own = [&](const std::string& user) {
    return !account.password.empty() && user == account.name;
  };
  std::erase_if(headers, [&](const http::Header& header) {
    if (!equal_ignoring_case(header.name, "Authorization")) return false;
    const std::optional<UserAndPassword> basic = read_basic(header.value);
    return basic && is_own(basic->user);
  });
  if (message.security && (!message.security->token || is_own(message.security->token->user))) {
    soap::remove_credentials(message);
  }
}

}  // namespace rmproxy::security
