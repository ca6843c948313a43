// What the server's and the client's connections have in common, and the set that owns them.
//
// Threads: a connection lives on one reactor. The set may be used from any thread.
#pragma once

#include <atomic>
#include <functional>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_set>
#include <vector>

#include "proxy/net/reactor.h"
#include "proxy/net/reader.h"
#include "proxy/net/stream.h"

namespace rmproxy::net {

class Connections;

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  virtual ~Connection() = default;

  const std::shared_ptr<Reactor>& reactor() const { return reactor_; }
  void close();

 protected:
  Connection(std::shared_ptr<Connections> owner, std::unique_ptr<Reader> reader);

  // None of these is called after on_closed(). on_ready() may be called in vain.
  virtual void on_ready() = 0;
  virtual void on_deadline() = 0;
  virtual void on_closed() = 0;
  // Calls on_ready() later, if the connection is still there. The result works on any thread.
  std::function<void()> waker();

  bool is_closed() const { return closed_; }
  const std::shared_ptr<Connections>& owner() const { return owner_; }
  Reader& reader() const { return *reader_; }
  Stream& stream() { return *stream_; }
  void attach(Socket socket);
  void set_deadline(Moment deadline);

  // Hands the reader what has arrived, up to `limit` bytes.
  Transfer receive(std::size_t limit = std::numeric_limits<std::size_t>::max());
  Transfer discard_input();

 private:
  std::function<void()> calling(void (Connection::*event)());

  std::shared_ptr<Connections> owner_;
  std::shared_ptr<Reactor> reactor_;
  std::unique_ptr<Reader> reader_;
  std::optional<Stream> stream_;
  std::optional<Alarm> alarm_;
  bool closed_ = false;
};

class Connections {
 public:
  explicit Connections(Loop& loop) : reactors_(reactors_of(loop)) {}

  const std::shared_ptr<Reactor>& main_reactor() const { return reactors_.front(); }
  const std::shared_ptr<Reactor>& next_reactor() { return reactors_[turn_++ % reactors_.size()]; }

  // False once abandoned.
  bool add(std::shared_ptr<Connection> connection);
  void remove(const std::shared_ptr<Connection>& connection);
  std::size_t size() const;
  // `visit` must not add or close a connection.
  void for_each(const std::function<void(const std::shared_ptr<Connection>&)>& visit) const;
  // `done` is called on whichever thread closes the last connection.
  void when_empty(std::function<void()> done);

  // Runs one of the user's handlers, on the current `reactor`, unless abandoned.
  template <typename Handler>
  void call(Reactor& reactor, const Handler& handler) const {
    const std::lock_guard lock(reactor.handler_mutex());
    if (!abandoned_) handler();
  }

  // Closes every connection. When it returns, no handler runs on another thread, or ever will.
  void abandon();

 private:
  const std::vector<std::shared_ptr<Reactor>> reactors_;
  std::atomic<std::size_t> turn_ = 0;
  std::atomic<bool> abandoned_ = false;
  mutable std::mutex mutex_;
  std::unordered_set<std::shared_ptr<Connection>> members_;
  std::vector<std::function<void()>> awaiting_empty_;
};

}  // namespace rmproxy::net
