#include "proxy/security/token_source.h"

#include <utility>

#include "base/log.h"
#include "base/text.h"

namespace rmproxy::security {
namespace {

constexpr Duration first_pause{100};
constexpr Duration between_replacements{5000};
constexpr Duration longest_margin{30'000};

Duration pause_asked_in(const http::Exchanged& exchanged) {
  constexpr std::uint32_t most_seconds = 300;
  if (!exchanged) return first_pause;
  const auto seconds =
      parse_integer<std::uint32_t>(trim(http::find(exchanged->headers, "Retry-After")));
  return std::max<Duration>(first_pause,
                            std::chrono::seconds(std::min(seconds.value_or(0), most_seconds)));
}

}  // namespace

TokenSource::Offer TokenSource::offer(Instant now) const {
  const std::lock_guard lock(mutex_);
  const bool may_ask = !after_failure_.lasts_at(now);
  if (token_.empty() || now >= good_until_)
    return {may_ask ? Need::first : Need::nothing, failure_};
  return {may_ask && now >= renew_at_ ? Need::in_background : Need::nothing, token_};
}

void TokenSource::on_accepted(std::string_view token) {
  const std::lock_guard lock(mutex_);
  if (token == token_) after_refusal_ = {};
}

bool TokenSource::on_refused(std::string_view token, Instant now) {
  const std::lock_guard lock(mutex_);
  if (token != token_) return true;
  if (after_refusal_.lasts_at(now)) return false;
  after_refusal_.begin(now, between_replacements);
  token_.clear();
  return true;
}

http::Request TokenSource::request() {
  const std::lock_guard lock(mutex_);
  return client_.request(proof_);
}

// The margin is for the time that a request takes to reach the target.
void TokenSource::keep(Grant grant, Instant now) {
  token_ = std::move(grant.access_token);
  renew_at_ = now + grant.lifetime * 2 / 3;
  good_until_ = now + grant.lifetime - std::min(grant.lifetime / 10, longest_margin);
  after_failure_ = {};
}

bool TokenSource::read(const http::Exchanged& exchanged, Instant now) {
  Result<Grant> grant = client_.grant_in(exchanged);
  const std::lock_guard lock(mutex_);
  const std::optional<Error> earlier = std::exchange(first_refusal_, std::nullopt);
  if (grant) {
    keep(std::move(*grant), now);
    return true;
  }
  const bool is_refusal = exchanged && (exchanged->status == 400 || exchanged->status == 401);
  if (earlier || (is_refusal && !client_.proof))
    proof_ = proof_ == ClientProof::basic ? ClientProof::form : ClientProof::basic;
  if (!earlier && is_refusal && !client_.proof) {
    first_refusal_ = grant.error();
    return false;
  }
  // If one proof got past the check of the client, its refusal is the one that says what is wrong.
  const bool says_less = earlier && is_refusal && blames_client(*exchanged);
  failure_ = says_less ? *earlier : grant.error();
  after_failure_.begin_longer(now, pause_asked_in(exchanged));
  if (!token_.empty() && now < good_until_)
    log::warning({}, "{}; going on with the old token while it lasts", failure_.message);
  return true;
}

}  // namespace rmproxy::security
