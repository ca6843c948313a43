#include "proxy/net/resolver.h"

#include <map>
#include <mutex>
#include <thread>

#include "proxy/net/reactor.h"
#include "proxy/net/socket.h"

namespace rmproxy::net {
namespace {

constexpr Duration answer_lifetime{10'000};

std::vector<std::string> as_text(const Addresses& addresses) {
  std::vector<std::string> texts;
  for (const Address& address : addresses) texts.push_back(address.host());
  return texts;
}

}  // namespace

struct Resolver::State {
  struct Host {
    std::vector<std::string> addresses;
    Moment expires;
    bool is_failing = false;
    bool is_being_looked_up = false;
    std::vector<Use> waiting;
  };

  void look_up(const std::string& name) {
    const Result<Addresses> found = resolve(name, 0);
    const std::lock_guard lock(mutex);
    Host& host = hosts[name];
    if (found) host.addresses = as_text(*found);
    host.expires = after(answer_lifetime);
    host.is_failing = !found;
    host.is_being_looked_up = false;
    for (Use& use : std::exchange(host.waiting, {})) {
      loop->post([use = std::move(use), addresses = host.addresses] { use(addresses); });
    }
  }

  Loop* loop = nullptr;
  std::mutex mutex;
  std::map<std::string, Host> hosts;
};

Resolver::Resolver(Loop& loop) : state_(std::make_shared<State>()) { state_->loop = &loop; }

Resolver::~Resolver() {
  const std::lock_guard lock(state_->mutex);
  state_->hosts.clear();
}

void Resolver::addresses_of(const std::string& host, Use use) {
  std::unique_lock lock(state_->mutex);
  State::Host& known = state_->hosts[host];
  const bool is_stale = known.expires <= Clock::now();
  if (is_stale && !std::exchange(known.is_being_looked_up, true)) {
    // A look-up cannot be interrupted, so it gets a thread that a stop need not wait for.
    std::thread([state = state_, host] { state->look_up(host); }).detach();
  }
  if (is_stale && !known.is_failing) {
    known.waiting.push_back(std::move(use));
    return;
  }
  const std::vector<std::string> addresses = known.addresses;
  lock.unlock();
  use(addresses);
}

}  // namespace rmproxy::net
