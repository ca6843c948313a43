// When a login that has failed may be tried again.
#pragma once

#include <algorithm>
#include <chrono>

#include "base/time.h"
#include "proxy/gss/identity.h"

namespace rmproxy::negotiate {

class Restraint {
 public:
  using Moment = std::chrono::steady_clock::time_point;

  // The refusal that still stands, or null.
  const gss::Refusal* standing(Moment now) const { return now < until_ ? &refusal_ : nullptr; }

  // A wrong password is tried four times in the first hour, and then once an hour.
  void on_refusal(const gss::Refusal& refusal, Moment now) {
    using namespace std::chrono_literals;
    if (now < until_) return;
    if (refusal.kind == gss::Refusal::Kind::password) {
      password_pause_ = std::clamp<Duration>(password_pause_ * 4, 1min, 1h);
      until_ = now + password_pause_;
    } else {
      pause_ = std::clamp<Duration>(pause_ * 2, 1s, 1min);
      until_ = now + pause_;
    }
    refusal_ = refusal;
  }

  void on_success() { *this = {}; }

 private:
  gss::Refusal refusal_;
  Moment until_;
  Duration pause_{0};
  Duration password_pause_{0};
};

}  // namespace rmproxy::negotiate
