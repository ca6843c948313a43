#include "proxy/negotiate/handshake.h"

#include <fmt/core.h>

#include <utility>

#include "base/base64.h"
#include "proxy/negotiate/challenge.h"
#include "proxy/negotiate/refusals.h"
#include "proxy/security/dates.h"

namespace rmproxy::negotiate {
namespace {

constexpr int most_denials = 6;

}  // namespace

Handshake::Handshake(http::Request request, security::Scheme scheme,
                     std::optional<std::string> binding, bool demands_proof)
    : request_(std::move(request)),
      scheme_(scheme),
      binding_(std::move(binding)),
      demands_proof_(demands_proof) {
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
  if (exchanged->status != 401) return on_taken(exchanged);
  // NTLM's challenge holds for one connection, and a ticket is bound to one certificate.
  const bool has_moved = leg_ == Leg::proof && (token_.is_kerberos ? is_new_binding : is_new_link);
  return on_denied(*exchanged, has_moved, now);
}

Handshake::Step Handshake::on_taken(http::Exchanged& exchanged) {
  http::ReceivedResponse& response = *exchanged;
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
  challenge_ = token_in(response.headers, "WWW-Authenticate", name_of(scheme_)).value_or("");
  http::erase(response.headers, "WWW-Authenticate");
  if (!has_logged_in_ || !token_.is_kerberos) return Step::finish;
  if (!challenge_.empty()) return Step::verify;
  if (demands_proof_) distrust(exchanged, "it has no Kerberos proof, which require_mutual demands");
  return Step::finish;
}

void Handshake::on_verified(const Result<gss::Token, gss::Refusal>& token,
                            http::Exchanged& exchanged) {
  if (!token) return distrust(exchanged, "its Kerberos proof is wrong: " + token.error().cause);
  if (demands_proof_ && !token->is_complete)
    distrust(exchanged, "its Kerberos proof is unfinished");
}

// Whoever answered has had the request, and may have run it.
void Handshake::distrust(http::Exchanged& exchanged, std::string_view reason) {
  has_logged_in_ = stays_logged_in_ = false;
  exchanged = http::Failure{http::Failure::Kind::unanswered,
                            fmt::format("the target's answer is not believed, as {}", reason)};
}

Handshake::Step Handshake::on_denied(const http::ReceivedResponse& response, bool has_moved,
                                     Instant now) {
  if (++denials_ > most_denials) {
    refusal_.cause = "the handshake does not end; the target must keep connections alive for NTLM";
    return Step::give_up;
  }
  if (leg_ == Leg::logged_in || has_moved) return start_over();
  clock_complaint_ = security::clock_complaint(response.headers, now);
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
  if (demands_proof_ && !token->is_kerberos) {
    refusal_.cause = "no KDC is known, and NTLM cannot meet require_mutual; check krb5.conf";
    return Step::give_up;
  }
  token_ = std::move(*token);
  leg_ = challenge_.empty() && !token_.is_kerberos ? Leg::greeting : Leg::proof;
  return Step::send;
}

Handshake::Step Handshake::refuse(std::string_view reason) {
  refusal_ = refusal_by_target(token_.is_kerberos, reason, clock_complaint_);
  return Step::give_up;
}

}  // namespace rmproxy::negotiate
