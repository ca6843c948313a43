// WS-MakeConnection response queues, as server. Each is a way to transmit: a message waits in it
// until a poll takes it. What must survive a restart is in lanes and sequences, which fill the
// queue again.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>

#include "proxy/core/egress/dispatch.h"
#include "proxy/core/runtime/callers.h"
#include "proxy/core/runtime/runtime.h"

namespace rmproxy::core {

class ResponseQueues {
 public:
  using Key = std::tuple<std::string, std::string, std::string>;  // Endpoint, address, caller.
  // Those who fill a queue.
  struct Senders {
    std::function<bool(const Key&)> have_more;
    std::function<void(const Key&, const std::string& cause)> expire;
  };

  ResponseQueues(Runtime& runtime, Senders senders)
      : runtime_(runtime), senders_(std::move(senders)) {}

  void deposit(const Endpoint& endpoint, const std::string& caller, Dispatch&& dispatch);
  std::optional<Dispatch> take(const Endpoint& endpoint, const std::string& caller,
                               const std::string& address, ShownContext context = {});
  // Whether that address is no response queue, one that exists, or one that could be made.
  bool has_room_for(const Endpoint& endpoint, const std::string& caller,
                    const std::string& address) const;
  void forget(const Endpoint& endpoint);

 private:
  class Queue;

  Queue* find_filled(const Endpoint& endpoint, const std::string& caller,
                     const std::string& address, ShownContext context) const;

  Runtime& runtime_;
  Senders senders_;
  std::map<Key, std::shared_ptr<Queue>> queues_;  // Only those with something in them.
};

}  // namespace rmproxy::core
