#include "proxy/net/resolver.h"

#include <thread>

namespace rmproxy::net {

constexpr Duration answer_lifetime{10'000};

void Host::find(AfterFailure choice, const std::shared_ptr<Reactor>& reactor, Use use) {
  std::unique_lock lock(mutex_);
  const bool insists = choice == AfterFailure::await_next_look_up;
  const bool is_stale = expires_ <= Clock::now() || (answer_.failure && insists);
  if (is_stale && !std::exchange(is_being_looked_up_, true)) start_look_up();
  if (is_being_looked_up_ && (!answer_.failure || insists)) {
    waiting_.emplace_back(reactor, std::move(use));
    return;
  }
  const Answer answer = answer_;
  lock.unlock();
  use(answer);
}

void Host::prefer(const Address& address) {
  const std::lock_guard lock(mutex_);
  std::ranges::rotate(answer_.last_found, std::ranges::find(answer_.last_found, address));
}

void Host::start_look_up() {
  if (is_ip_address(name_)) return learn(resolve(name_, port_));
  // A look-up cannot be interrupted, so it gets a thread that neither a stop nor another host has
  // to wait for.
  std::thread([weak = weak_from_this(), name = name_, port = port_] {
    const Result<Addresses> found = resolve(name, port);
    const std::shared_ptr<Host> self = weak.lock();
    if (!self) return;
    const std::lock_guard lock(self->mutex_);
    self->learn(found);
  }).detach();
}

void Host::learn(const Result<Addresses>& found) {
  answer_ = found ? Answer{*found} : Answer{answer_.last_found, found.error()};
  expires_ = after(answer_lifetime);
  is_being_looked_up_ = false;
  for (auto& [reactor, use] : std::exchange(waiting_, {})) {
    reactor->post([use = std::move(use), answer = answer_] { use(answer); });
  }
}

void Resolver::addresses_of(const std::string& name, Use use) {
  std::unique_lock lock(mutex_);
  std::shared_ptr<Host>& host = hosts_[name];
  if (!host) host = std::make_shared<Host>(name, 0);
  lock.unlock();
  host->find(Host::AfterFailure::answer_at_once, main_,
             [use = std::move(use)](const Host::Answer& answer) {
               std::vector<std::string> texts;
               for (const Address& address : answer.last_found) texts.push_back(address.host());
               use(texts);
             });
}

}  // namespace rmproxy::net
