// What belongs to one caller's connection because the caller has logged in on it. The proxy's own
// Windows login has one for each of its connections.
//
// Promise: the connections that it keeps go to no other caller, and close when its last owner
//          lets go. That is the caller's connection or, on another node, the relay.
// Threads: any.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

namespace rmproxy::net {

class Connection;
class Route;

class Tie {
 public:
  // Under a name that no other has had, on any node or before a restart.
  static std::shared_ptr<Tie> make();
  // Null once it has ended.
  static std::shared_ptr<Tie> find(std::string_view name);
  static std::shared_ptr<Tie> find_or_make(std::string_view name);

  explicit Tie(std::string_view name) : name_(name) {}
  Tie(const Tie&) = delete;
  Tie& operator=(const Tie&) = delete;
  ~Tie();

  const std::string& name() const { return name_; }

  struct Latest {
    std::size_t number = 0;  // How many connections it has had.
    std::string binding;     // See Tls::server_end_point().
  };
  Latest last_connection() const;
  void note_connection(std::string binding);

  bool has_idle() const;
  std::shared_ptr<Connection> take_idle(const Route& route);
  void add_idle(const Route& route, std::weak_ptr<Connection> connection);
  // Each party has one handler, which runs on whichever thread ends the tie.
  void on_end(std::int64_t party, std::function<void()> handler);

 private:
  const std::string name_;
  mutable std::mutex mutex_;
  Latest latest_;
  std::multimap<const Route*, std::weak_ptr<Connection>> idle_;
  std::map<std::int64_t, std::function<void()>> end_handlers_;
};

}  // namespace rmproxy::net
