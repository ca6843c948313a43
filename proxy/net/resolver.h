// The addresses of a host name, looked up without holding up any event loop.
//
// Threads: any.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "proxy/net/loop.h"

namespace rmproxy::net {

class Resolver {
 public:
  using Use = std::function<void(const std::vector<std::string>& addresses)>;

  explicit Resolver(Loop& loop);
  // Those who still wait are never called.
  ~Resolver();

  // `use` runs at once if a recent answer is at hand, and otherwise later on the main loop. While
  // look-ups fail, nobody waits for them, and the last addresses that were found stand in.
  void addresses_of(const std::string& host, Use use);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace rmproxy::net
