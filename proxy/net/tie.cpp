// Ties are found by name, since a request passes through the store between listener and client.
#include "proxy/net/tie.h"

#include <fmt/core.h>
#include <openssl/rand.h>

#include <array>
#include <cstdlib>

#include "proxy/net/connection.h"

namespace rmproxy::net {
namespace {

struct TiesByName {
  std::mutex mutex;
  std::map<std::string, std::weak_ptr<Tie>, std::less<>> all;
};

// Never destroyed, since a connection may close while the process exits.
TiesByName& ties() {
  static auto* const instance = new TiesByName;
  return *instance;
}

}  // namespace

std::shared_ptr<Tie> Tie::make() {
  std::array<std::uint64_t, 2> random{};
  // A name that came twice would join two callers, which is worse than stopping.
  if (RAND_bytes(reinterpret_cast<unsigned char*>(random.data()), sizeof random) != 1) std::abort();
  return find_or_make(fmt::format("{:016x}{:016x}", random[0], random[1]));
}

std::shared_ptr<Tie> Tie::find(std::string_view name) {
  if (name.empty()) return nullptr;
  const std::lock_guard lock(ties().mutex);
  const auto found = ties().all.find(name);
  return found == ties().all.end() ? nullptr : found->second.lock();
}

std::shared_ptr<Tie> Tie::find_or_make(std::string_view name) {
  const std::lock_guard lock(ties().mutex);
  std::weak_ptr<Tie>& known = ties().all[std::string(name)];
  std::shared_ptr<Tie> tie = known.lock();
  if (!tie) known = tie = std::make_shared<Tie>(name);
  return tie;
}

Tie::~Tie() {
  {
    const std::lock_guard lock(ties().mutex);
    const auto found = ties().all.find(name_);
    if (found != ties().all.end() && found->second.expired()) ties().all.erase(found);
  }
  for (const auto& [route, idle] : idle_) {
    std::shared_ptr<Connection> connection = idle.lock();
    if (!connection) continue;
    const std::shared_ptr<Reactor> reactor = connection->reactor();
    reactor->post([connection = std::move(connection)] { connection->close(); });
  }
  for (const auto& [party, handler] : end_handlers_) handler();
}

Tie::Latest Tie::last_connection() const {
  const std::lock_guard lock(mutex_);
  return latest_;
}

void Tie::note_connection(std::string binding) {
  const std::lock_guard lock(mutex_);
  latest_ = {latest_.number + 1, std::move(binding)};
}

bool Tie::has_idle() const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(idle_, [](const auto& idle) { return !idle.second.expired(); });
}

std::shared_ptr<Connection> Tie::take_idle(const Route& route) {
  const std::lock_guard lock(mutex_);
  std::erase_if(idle_, [](const auto& idle) { return idle.second.expired(); });
  const auto [first, last] = idle_.equal_range(&route);
  return first == last ? nullptr : idle_.extract(std::prev(last)).mapped().lock();
}

void Tie::add_idle(const Route& route, std::weak_ptr<Connection> connection) {
  const std::lock_guard lock(mutex_);
  idle_.emplace(&route, std::move(connection));
}

void Tie::on_end(std::int64_t party, std::function<void()> handler) {
  const std::lock_guard lock(mutex_);
  end_handlers_[party] = std::move(handler);
}

}  // namespace rmproxy::net
