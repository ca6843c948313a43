// A question to a third party, such as a token server, whose answer many messages share.
#pragma once

#include <algorithm>

#include "base/http.h"

namespace rmproxy::security {

class Inquiry {
 public:
  // What one message needs of it.
  enum class Need { nothing, in_background, first };

  static constexpr Duration timeout{10'000};

  virtual ~Inquiry() = default;
  // An error goes to read(), as a request that was not sent.
  virtual Result<http::Request> request(Instant now) = 0;
  // False if a further request() is needed.
  virtual bool read(const http::Exchanged& exchanged, Instant now) = 0;
};

// A request whose answer does not matter.
class Notice final : public Inquiry {
 public:
  explicit Notice(http::Request request) : request_(std::move(request)) {
    request_.timeout = timeout;
  }

  Result<http::Request> request(Instant /*now*/) override { return request_; }
  bool read(const http::Exchanged& /*exchanged*/, Instant /*now*/) override { return true; }

 private:
  http::Request request_;
};

// The time for which a third party is left alone. It ends if the clock is set back.
class Pause {
 public:
  bool lasts_at(Instant now) const { return now < began_at_ + span_ && began_at_ - span_ < now; }

  void begin(Instant now, Duration span) {
    began_at_ = now;
    span_ = span;
  }

  void begin_longer(Instant now, Duration shortest) {
    constexpr Duration longest{10'000};
    begin(now, std::max(shortest, std::min(2 * span_, longest)));
  }

 private:
  Instant began_at_;
  Duration span_{0};
};

}  // namespace rmproxy::security
