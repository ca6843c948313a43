// The life of a connection: its socket, its deadline and its place in the set.
#include "proxy/net/connection.h"

#include <array>

namespace rmproxy::net {
namespace {

// After this much, other connections get their turn.
constexpr std::size_t max_read_per_turn = 1 << 20;

// Shared by a thread's connections, so that an idle one holds no buffer.
std::span<char> scratch() {
  thread_local std::array<char, 64 << 10> buffer;
  return buffer;
}

}  // namespace

Connection::Connection(std::shared_ptr<Connections> owner, std::unique_ptr<Reader> reader)
    : owner_(std::move(owner)), reactor_(owner_->next_reactor()), reader_(std::move(reader)) {}

void Connection::close() {
  if (std::exchange(closed_, true)) return;
  const std::shared_ptr<Connection> self = shared_from_this();
  stream_.reset();
  alarm_.reset();
  on_closed();
  owner_->remove(self);
}

std::function<void()> Connection::calling(void (Connection::*event)()) {
  return [weak = weak_from_this(), event] {
    const std::shared_ptr<Connection> self = weak.lock();
    if (self && !self->closed_) (*self.*event)();
  };
}

std::function<void()> Connection::waker() {
  return [reactor = reactor_, wake = calling(&Connection::on_ready)] { reactor->post(wake); };
}

void Connection::attach(Socket socket) {
  stream_.emplace(reactor_, std::move(socket), calling(&Connection::on_ready));
}

void Connection::set_deadline(Moment deadline) {
  if (!alarm_) alarm_.emplace(reactor_, calling(&Connection::on_deadline));
  alarm_->set(deadline);
}

Transfer Connection::receive(std::size_t limit) {
  limit = std::min(limit, max_read_per_turn);
  Transfer total;
  while (total.size < limit) {
    std::span<char> space = reader_->space(scratch());
    space = space.first(std::min(space.size(), limit - total.size));
    const Transfer step = stream_->read(space);
    reader_->consume({space.data(), step.size});
    total = {total.size + step.size, step.progress};
    if (step.size < space.size() || !reader_->wants_more()) break;
  }
  return total;
}

Transfer Connection::discard_input() { return stream_->read(scratch()); }

bool Connections::add(std::shared_ptr<Connection> connection) {
  const std::lock_guard lock(mutex_);
  return !abandoned_ && members_.insert(std::move(connection)).second;
}

void Connections::remove(const std::shared_ptr<Connection>& connection) {
  std::unique_lock lock(mutex_);
  members_.erase(connection);
  if (!members_.empty()) return;
  const auto awaiting = std::exchange(awaiting_empty_, {});
  lock.unlock();
  for (const auto& done : awaiting) done();
}

std::size_t Connections::size() const {
  const std::lock_guard lock(mutex_);
  return members_.size();
}

void Connections::for_each(
    const std::function<void(const std::shared_ptr<Connection>&)>& visit) const {
  const std::lock_guard lock(mutex_);
  for (const auto& connection : members_) visit(connection);
}

void Connections::when_empty(std::function<void()> done) {
  std::unique_lock lock(mutex_);
  if (!members_.empty()) return awaiting_empty_.push_back(std::move(done));
  lock.unlock();
  done();
}

void Connections::abandon() {
  std::unique_lock lock(mutex_);
  abandoned_ = true;
  const auto awaiting = std::exchange(awaiting_empty_, {});
  auto members = std::exchange(members_, {});
  lock.unlock();

  for (const auto& reactor : reactors_) {
    const std::lock_guard wait_for_handler(reactor->handler_mutex());
  }
  while (!members.empty()) {
    // The last reference goes with the work, so that it is dropped on the connection's thread.
    std::shared_ptr<Connection> connection = std::move(members.extract(members.begin()).value());
    const std::shared_ptr<Reactor> reactor = connection->reactor();
    reactor->tidy([connection = std::move(connection)] { connection->close(); });
  }
}

}  // namespace rmproxy::net
