// The addresses of host names, looked up without holding up any event loop, and kept for a while.
//
// Threads: any.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "proxy/net/loop.h"
#include "proxy/net/reactor.h"

namespace rmproxy::net {

// Those who still wait when it is destroyed are never called.
class Host : public std::enable_shared_from_this<Host> {
 public:
  struct Answer {
    Addresses last_found;
    std::optional<Error> failure;  // Of the latest look-up.
  };
  using Use = std::function<void(const Answer&)>;
  enum class AfterFailure { await_next_look_up, answer_at_once };

  Host(std::string name, std::uint16_t port) : name_(std::move(name)), port_(port) {}

  // `use` runs at once if a recent answer is at hand, and otherwise later on `reactor`.
  void find(AfterFailure choice, const std::shared_ptr<Reactor>& reactor, Use use);
  // Puts an address that works first.
  void prefer(const Address& address);

 private:
  void start_look_up();
  void learn(const Result<Addresses>& found);

  const std::string name_;
  const std::uint16_t port_;
  std::mutex mutex_;
  Answer answer_;
  Moment expires_;
  bool is_being_looked_up_ = false;
  std::vector<std::pair<std::shared_ptr<Reactor>, Use>> waiting_;
};

// A Host for each name that is asked for.
class Resolver {
 public:
  using Use = std::function<void(const std::vector<std::string>& addresses)>;

  explicit Resolver(Loop& loop) : main_(reactors_of(loop).front()) {}

  // `use` runs at once or on the main loop. While look-ups fail, nobody waits for them, and the
  // last addresses that were found stand in.
  void addresses_of(const std::string& name, Use use);

 private:
  const std::shared_ptr<Reactor> main_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Host>> hosts_;
};

}  // namespace rmproxy::net
