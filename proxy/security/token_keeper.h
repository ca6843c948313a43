// The one token that an endpoint's messages share: when it is asked for, renewed and given up.
//
// Promise: a token is in memory only, and goes with the settings that it was asked for under.
// Threads: any.
#pragma once

#include <mutex>
#include <optional>

#include "base/log.h"
#include "base/text.h"
#include "proxy/security/inquiry.h"

namespace rmproxy::security {

template <typename Token>
class TokenKeeper {
 public:
  struct Offer {
    Inquiry::Need need;
    Result<Token> token;
  };

  Offer offer(Instant now) const {
    using enum Inquiry::Need;
    const std::lock_guard lock(mutex_);
    const bool may_ask = !after_failure_.lasts_at(now);
    if (!token_ || now >= good_until_) return {may_ask ? first : nothing, failure_};
    return {may_ask && now >= renew_at_ ? in_background : nothing, *token_};
  }

  // The margin is for the time that a request takes to reach the target.
  void keep(Token token, Duration lifetime, Instant now) {
    constexpr Duration longest_margin{30'000};
    const std::lock_guard lock(mutex_);
    token_ = std::move(token);
    renew_at_ = now + lifetime * 2 / 3;
    good_until_ = now + lifetime - std::min(lifetime / 10, longest_margin);
    after_failure_ = {};
  }

  // Its issuer gave none in this exchange, and is left alone for a while.
  void on_failure(Error failure, const http::Exchanged& exchanged, Instant now) {
    const std::lock_guard lock(mutex_);
    failure_ = std::move(failure);
    after_failure_.begin_longer(now, pause_asked_in(exchanged));
    if (token_ && now < good_until_)
      log::warning({}, "{}; going on with the old token while it lasts", failure_.message);
  }

  // What the target made of a token. on_refused() is true if another one is worth trying.
  void on_accepted(const Token& token) {
    const std::lock_guard lock(mutex_);
    if (token == token_) after_refusal_ = {};
  }

  bool on_refused(const Token& token, Instant now) {
    constexpr Duration between_replacements{5000};
    const std::lock_guard lock(mutex_);
    if (token != token_) return true;
    if (after_refusal_.lasts_at(now)) return false;
    after_refusal_.begin(now, between_replacements);
    token_.reset();
    return true;
  }

 private:
  static Duration pause_asked_in(const http::Exchanged& exchanged) {
    constexpr Duration shortest{100};
    constexpr std::uint32_t most_seconds = 300;
    if (!exchanged) return shortest;
    const auto seconds =
        parse_integer<std::uint32_t>(trim(http::find(exchanged->headers, "Retry-After")));
    return std::max<Duration>(shortest,
                              std::chrono::seconds(std::min(seconds.value_or(0), most_seconds)));
  }

  mutable std::mutex mutex_;
  std::optional<Token> token_;
  Instant renew_at_;
  Instant good_until_;
  Error failure_;
  Pause after_failure_;
  Pause after_refusal_;  // A target that takes no token must not cost one for each message.
};

}  // namespace rmproxy::security
