// Stage: gives one transmission the endpoint's OAuth2 token, and one other if that is refused.
//
// Threads: one at a time.
#pragma once

#include "proxy/security/token_source.h"

namespace rmproxy::channel {

class Bearer {
 public:
  explicit Bearer(std::shared_ptr<security::TokenSource> source) : source_(std::move(source)) {}

  const std::shared_ptr<security::TokenSource>& source() const { return source_; }
  // Call before each request, and again if the source has to be asked first.
  security::Inquiry::Need take_token(Instant now);
  // In place of the caller's. Says why if there is none.
  Result<> authorize(http::Headers& headers) const;

  // Whether the request is to be made again.
  bool is_refused_in(const http::ReceivedResponse& response, Instant now);
  // An answer that repeats the token would take it to the store and to the caller.
  void blot_out(http::ReceivedResponse& response) const;

 private:
  std::shared_ptr<security::TokenSource> source_;
  Result<std::string> token_;
  bool was_refused_ = false;
};

}  // namespace rmproxy::channel
