#include "proxy/security/nonces.h"

#include <fmt/core.h>

#include <cstring>

#include "base/digests.h"
#include "proxy/security/gate.h"

namespace rmproxy::security {
namespace {

// A clash of nonces only refuses a token, and one of messages would have to be found in minutes.
std::uint64_t short_hash(std::string_view bytes) {
  std::uint64_t hash = 0;
  std::memcpy(&hash, fingerprint({bytes}).data(), sizeof hash);
  return hash;
}

}  // namespace

std::optional<soap::Fault> Nonces::check(const NonceUse& use, Instant now) {
  const std::uint64_t nonce = short_hash(use.nonce);
  const std::uint64_t message = short_hash(use.message);
  const std::lock_guard lock(mutex_);
  Seen& seen = by_user_[use.user];
  for (; !seen.expiries.empty() && seen.expiries.front().first < now; seen.expiries.pop_front()) {
    seen.by_nonce.erase(seen.expiries.front().second);
  }

  if (const auto found = seen.by_nonce.find(nonce); found != seen.by_nonce.end()) {
    FirstUse& first = found->second;
    if (first.message != message || first.repeats_left == 0) {
      return security_fault("FailedAuthentication",
                            "this UsernameToken's Nonce has been used before; make a new token "
                            "for each message");
    }
    --first.repeats_left;
    return std::nullopt;
  }
  if (seen.by_nonce.size() >= max_per_user_) {
    return soap::Fault{.code = soap::FaultCode::receiver,
                       .reason = fmt::format("not delivered: this caller has sent {} tokens within "
                                             "clock_tolerance; send it again later",
                                             max_per_user_),
                       .http_status = 503};
  }
  seen.by_nonce.emplace(nonce, FirstUse{message, use.repeats});
  seen.expiries.emplace_back(use.good_until, nonce);
  return std::nullopt;
}

}  // namespace rmproxy::security
