// The nonces of the UsernameTokens that were taken, until those tokens are too old to be.
//
// Threads: any.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

#include "base/time.h"
#include "proxy/soap/fault.h"

namespace rmproxy::security {

// What a token came with. The same message may bring it again, if a repeat of it does no harm.
struct NonceUse {
  std::string user;
  std::string nonce;
  std::string message;  // A fingerprint.
  std::uint32_t repeats = 0;
  Instant good_until;
};

class Nonces {
 public:
  explicit Nonces(std::size_t max_per_user = 1'000'000) : max_per_user_(max_per_user) {}

  std::optional<soap::Fault> check(const NonceUse& use, Instant now);

 private:
  struct FirstUse {
    std::uint64_t message;
    std::uint32_t repeats_left;
  };
  struct Seen {
    std::unordered_map<std::uint64_t, FirstUse> by_nonce;
    std::deque<std::pair<Instant, std::uint64_t>> expiries;  // In order of arrival.
  };

  const std::size_t max_per_user_;
  std::mutex mutex_;
  std::map<std::string, Seen> by_user_;
};

}  // namespace rmproxy::security
