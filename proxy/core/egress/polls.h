// WS-MakeConnection as client: fetches acknowledgements and replies from targets that cannot
// connect to us. Each caller has a response queue of its own, polled with its own credentials.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>

#include "proxy/core/egress/service.h"

namespace rmproxy::core {

class Polls {
 public:
  Polls(Runtime& runtime, Outbox& outbox) : runtime_(runtime), outbox_(outbox) {}

  void restore(store::Poll record);
  // The address that `wanted` stands for in a message that is about to go to the target. If it
  // is a response queue, polling starts.
  std::string return_address(Endpoint& endpoint, const ReturnAddress& wanted,
                             const std::string& caller, const rm::Dialect& dialect,
                             std::string_view http_headers);
  void wake_all();
  void forget(const Endpoint& endpoint);

 private:
  class Poll;

  Runtime& runtime_;
  Outbox& outbox_;
  std::map<std::pair<std::string, std::string>, std::shared_ptr<Poll>> polls_;
};

}  // namespace rmproxy::core
