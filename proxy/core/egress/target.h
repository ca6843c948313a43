// A scheme, host and port that we send to. Lanes and sequences of all endpoints take turns at it.
//
// Promise: turns are given in the order in which they were asked for, and within max_in_flight and
//          max_rate. However many lanes wait for services that fail, they share one back-off.
#pragma once

#include <deque>
#include <list>
#include <memory>
#include <optional>
#include <set>

#include <array>
#include "base/backoff.h"
#include "proxy/core/runtime/runtime.h"

namespace rmproxy::core {

// What a turn is wanted for.
enum class Errand {
  call,      // Its caller waits, and is given any answer.
  message,   // A plain message from a queue, which silence would leave in doubt.
  retry,     // Likewise, and its lane's last one failed.
  reliable,  // Part of an RM sequence, so it can be sent again.
  repair,    // Likewise, and exchanges that are open may be waiting for it.
};
inline constexpr std::size_t errand_count = 5;

// Those who wait at one service with one kind of errand.
struct Line {
  std::list<std::weak_ptr<Actor>> actors;
  std::set<std::weak_ptr<Actor>, std::owner_less<>> members;
};

// What a target knows of a service.
class Desk : public std::enable_shared_from_this<Desk> {
 public:
  virtual ~Desk() = default;
  // `never` while only an answer can make room.
  virtual Instant turn_at(Errand errand) = 0;
  std::size_t in_flight() const { return in_flight_; }
  Line& line(Errand errand) { return lines_[static_cast<std::size_t>(errand)]; }

 protected:
  std::array<Line, errand_count> lines_;
  std::size_t in_flight_ = 0;
};

class Target final : public Actor {
 public:
  struct Limits {
    std::optional<std::size_t> max_in_flight;
    double max_rate = 0;
  };

  explicit Target(Runtime& runtime) : Actor(runtime.scheduler), runtime_(runtime) {}

  void configure(const Limits& limits);
  void count_services(int change) { services_ += change; }

  // If it is false, `asker` is woken when its turn has come, and must ask again.
  bool has_turn(Actor& asker, Desk& service, Errand errand);
  // `overdue_at` is when nobody will be waiting for its answer any more.
  void on_sent(bool is_message, Instant overdue_at);
  void on_answer(Instant began_at, bool had_waiters);

  // The back-off of the services that are failing.
  Instant retry_at() const { return retry_at_; }
  void on_retry(Duration longest_wait);
  void on_failure(bool was_retry, Duration longest_wait);
  void retry_now();
  void count_failing(int change) { failing_services_ += change; }

 private:
  struct Waiting {
    std::weak_ptr<Desk> service;
    Errand errand;
  };

  void advance() override;
  std::size_t most() const { return limits_.max_in_flight.value_or(default_max_in_flight); }
  Instant turn_at(Desk& service, Errand errand) const;
  void add_line(const Waiting& waiting);
  void write_off_overdue();
  Duration shared_among_failing(Duration wait) const;

  Runtime& runtime_;
  Limits limits_;
  int services_ = 0;
  std::size_t in_flight_ = 0;
  Instant all_overdue_at_{};
  std::size_t written_off_ = 0;  // Of those in flight: all that began before the next.
  Instant written_off_at_{};
  double next_message_ms_ = 0;  // By max_rate, which may allow several in a millisecond.

  std::deque<Waiting> lines_;  // Those that somebody is in, served in rotation.
  std::size_t repair_lines_ = 0;
  const Actor* invited_ = nullptr;

  Backoff backoff_;
  Instant retry_at_{};
  int failing_services_ = 0;
};

}  // namespace rmproxy::core
