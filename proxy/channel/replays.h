// The tokens and signatures that have been used, for as long as they could be used again.
//
// Promise: one whose second use could do harm is stored with the message that it came with.
// Threads: any.
#pragma once

#include <map>

#include "proxy/channel/unsaved.h"
#include "proxy/security/nonces.h"

namespace rmproxy::channel {

class Replays {
 public:
  explicit Replays(Unsaved& unsaved) : unsaved_(unsaved) {}

  std::optional<soap::Fault> check(const std::string& endpoint, const security::NonceUse& use,
                                   bool could_do_harm, Instant now);
  void restore(const store::SecurityRecord& record);  // Unless it is of another kind.
  void expire(Instant now, const Owns& owns);

 private:
  Unsaved& unsaved_;
  security::Nonces nonces_;
  std::mutex mutex_;
  std::map<std::string, std::string> endpoints_by_id_;  // The ids ascend with their expiry.
};

}  // namespace rmproxy::channel
