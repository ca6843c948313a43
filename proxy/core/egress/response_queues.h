// WS-MakeConnection response queues, as server. A mailbox is a way to transmit: a message waits
// in it until a poll takes it. What must survive a restart is in lanes and sequences, which fill
// the mailbox again.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <tuple>

#include "proxy/core/runtime/runtime.h"
#include "proxy/core/egress/outbox.h"

namespace rmproxy::core {

class ResponseQueues {
 public:
  explicit ResponseQueues(Context& context) : context_(context) {}

  void deposit(const Endpoint& endpoint, const std::string& caller, Dispatch&& dispatch);
  void poll(const Endpoint& endpoint, const std::string& caller, const std::string& address,
            ExchangeId exchange);
  // Whether that address is no response queue, one that exists, or one that could be made.
  bool has_room_for(const Endpoint& endpoint, const std::string& caller,
                    const std::string& address) const;
  void forget(const Endpoint& endpoint);

 private:
  class Mailbox;
  using Key = std::tuple<std::string, std::string, std::string>;  // Endpoint, address, caller.

  Mailbox* find_filled(const Endpoint& endpoint, const std::string& caller,
                       const std::string& address) const;

  Context& context_;
  std::map<Key, std::shared_ptr<Mailbox>> mailboxes_;  // Only those with something in them.
};

}  // namespace rmproxy::core
