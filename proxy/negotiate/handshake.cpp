#include "proxy/negotiate/handshake.h"

#include <fmt/core.h>

#include <ctime>
#include <utility>

#include "base/base64.h"
#include "proxy/negotiate/challenge.h"

namespace rmproxy::negotiate {
namespace {

constexpr int most_denials = 6;
constexpr std::chrono::minutes kerberos_tolerance{5};

Duration difference_from(const http::Headers& response, Instant now) {
  std::tm parts{};
  const std::string date(http::find(response, "Date"));
  if (strptime(date.c_str(), "%a, %d %b %Y %T GMT", &parts) == nullptr) return {};
  return std::chrono::abs(Instant(std::chrono::seconds(timegm(&parts))) - now);
}

}  // namespace

Handshake::Handshake(http::Request request, security::Scheme scheme,
                     std::optional<std::string> binding)
    : request_(std::move(request)), scheme_(scheme), binding_(std::move(binding)) {
  // A caller's login and connection have no part in ours.
  http::erase(request_.headers, "Authorization");
  http::erase(request_.headers, http::tie_header);
  if (!request_.url->tls) binding_.emplace();
}

Handshake::Step Handshake::begin(bool is_logged_in) {
  leg_ = is_logged_in ? Leg::logged_in : Leg::certificate;
  return is_logged_in || !binding_ ? Step::send : Step::open;
}

bool Handshake::carries_request() const {
  return leg_ == Leg::greeting ? greets_with_request_ : leg_ != Leg::certificate;
}

http::Request Handshake::leg() const {
  http::Request leg = request_;
  if (!carries_request()) {
    leg.method = "HEAD";
    leg.body.clear();
    std::erase_if(leg.headers,
                  [](const http::Header& header) { return http::is_rewritten(header.name); });
  }
  if (leg_ == Leg::greeting || leg_ == Leg::proof) {
    leg.headers.push_back(
        {"Authorization", fmt::format("{} {}", name_of(scheme_), to_base64(token_.bytes))});
  }
  return leg;
}

Handshake::Step Handshake::on_exchanged(http::Exchanged& exchanged, const Link& link, Instant now) {
  if (!exchanged) {
    if (!carries_request()) exchanged = http::Failure{.cause = exchanged.error().cause};
    return Step::finish;
  }
  const bool is_new_link = std::exchange(link_, link.number) != link.number;
  const bool is_new_binding = std::exchange(binding_, link.binding) != link.binding;
  if (leg_ == Leg::certificate) return start_over();
  if (exchanged->status != 401) return on_taken(*exchanged);
  // NTLM's challenge holds for one connection, and a ticket is bound to one certificate.
  const bool has_moved = leg_ == Leg::proof && (token_.is_kerberos ? is_new_binding : is_new_link);
  return on_denied(*exchanged, has_moved, now);
}

Handshake::Step Handshake::on_taken(http::ReceivedResponse& response) {
  if (!carries_request()) {
    greets_with_request_ = true;  // It may ask for a login only with the request itself.
    return start_over();
  }
  const std::string_view persists = http::find(response.headers, "Persistent-Auth");
  // A gateway's failure says nothing of the login.
  has_logged_in_ = leg_ == Leg::proof && response.status <= 500;
  const bool by_default = leg_ == Leg::logged_in || (has_logged_in_ && !token_.is_kerberos);
  stays_logged_in_ = persists.empty() ? by_default : equal_ignoring_case(persists, "true");
  http::erase(response.headers, "Persistent-Auth");
  http::erase(response.headers, "WWW-Authenticate");
  return Step::finish;
}

Handshake::Step Handshake::on_denied(const http::ReceivedResponse& response, bool has_moved,
                                     Instant now) {
  if (++denials_ > most_denials) {
    refusal_.cause = "the handshake does not end; the target must keep connections alive for NTLM";
    return Step::give_up;
  }
  if (leg_ == Leg::logged_in || has_moved) return start_over();
  clock_difference_ = difference_from(response.headers, now);
  const auto challenge = token_in(response.headers, "WWW-Authenticate", name_of(scheme_));
  if (challenge && !challenge->empty()) {
    challenge_ = *challenge;
    return Step::answer;
  }
  if (leg_ == Leg::proof && (challenge || !token_.is_kerberos)) return refuse("HTTP 401");
  refusal_.cause =
      fmt::format("the target does not take {} by the scheme {}; check login and username",
                  token_.is_kerberos ? "Kerberos" : "NTLM", name_of(scheme_));
  return Step::give_up;
}

Handshake::Step Handshake::start_over() {
  challenge_.clear();
  token_ = {};
  return Step::open;
}

Handshake::Step Handshake::on_token(Result<gss::Token, gss::Refusal> token) {
  const bool is_after_proof = !challenge_.empty() && leg_ == Leg::proof;
  if (!token && is_after_proof) return refuse(token.error().cause);
  if (!token) {
    refusal_ = token.error();
    return Step::give_up;
  }
  if (token->bytes.empty()) return refuse("HTTP 401");
  token_ = std::move(*token);
  leg_ = challenge_.empty() && !token_.is_kerberos ? Leg::greeting : Leg::proof;
  return Step::send;
}

Handshake::Step Handshake::refuse(std::string_view reason) {
  std::string meaning = "check service_principal, the target's keys and the account's rights";
  if (!token_.is_kerberos) {
    refusal_.kind = gss::Refusal::Kind::password;
    meaning = "the password is wrong, or the user unknown or not let in; correct it and reload";
  } else if (clock_difference_ > kerberos_tolerance) {
    meaning = fmt::format("our clock or the target's is off, by {} s; set them right",
                          clock_difference_ / std::chrono::seconds(1));
  }
  refusal_.cause = fmt::format("{} (the target refused {}: {})", meaning,
                               token_.is_kerberos ? "the ticket" : "NTLM", reason);
  return Step::give_up;
}

}  // namespace rmproxy::negotiate
