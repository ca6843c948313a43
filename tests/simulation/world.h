// The simulation's clock, chance and network. A seed decides everything that happens in it.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>

#include "proxy/channel/unpacking.h"

namespace rmproxy::simulation {

using namespace std::chrono_literals;

// A promise was broken.
struct Violation : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <typename... Args>
void require(bool holds, fmt::format_string<Args...> otherwise, Args&&... args) {
  if (!holds) throw Violation(fmt::format(otherwise, std::forward<Args>(args)...));
}

// SplitMix64, since the standard distributions differ from one library to the next.
class Chance {
 public:
  explicit Chance(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next();
  int between(int low, int high) { return low + static_cast<int>(next() % (high - low + 1)); }
  Duration between(Duration low, Duration high) {
    return Duration(between(static_cast<int>(low.count()), static_cast<int>(high.count())));
  }
  bool percent(int odds) { return between(0, 99) < odds; }
  template <typename Value>
  Value pick(std::initializer_list<Value> values) {
    return values.begin()[next() % values.size()];
  }

 private:
  std::uint64_t state_;
};

class World;

// One HTTP request and its response.
class Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  using Done = std::function<void(http::Exchanged)>;
  Exchange(World& world, std::string from, http::Request request, Done done);

  void respond(http::Response response);
  void fail(http::Failure::Kind kind);
  void hang_up();
  bool is_over() const { return !done_; }

  const std::string from;
  const http::Request request;
  std::function<void()> on_hangup;

 private:
  friend class World;
  void finish(http::Exchanged outcome);
  void trace(const channel::Unpacked& answer) const;
  void break_later();
  void hang_up_server();

  World& world_;
  Done done_;
  bool loses_response_ = false;
};
using ExchangePtr = std::shared_ptr<Exchange>;

class Host {
 public:
  virtual ~Host() = default;
  virtual bool is_listening() const { return true; }
  virtual void serve(const ExchangePtr& exchange, core::Decoded message) = 0;
  virtual void serve_probe(const ExchangePtr& exchange) { exchange->respond({.status = 405}); }
};

class World {
 public:
  World(std::uint64_t seed, bool tracing) : chance(seed), tracing_(tracing) {}

  Instant now() const { return now_; }
  void at(Instant time, std::function<void()> event);
  void after(Duration wait, std::function<void()> event) { at(now_ + wait, std::move(event)); }
  // Runs all that is due by then.
  void run_until(Instant time);

  bool is_stormy() const { return now_ < calm_at; }
  // Faults happen only while the storm lasts.
  bool strikes(int odds) { return odds > 0 && is_stormy() && chance.percent(odds); }

  void add_host(const std::string& name, Host& host) { hosts_[name] = &host; }
  void cut_off(const std::string& host, Duration time) { cut_until_[host] = now_ + time; }
  ExchangePtr transmit(const std::string& from, http::Request request, Exchange::Done done);
  // The same, for a party that wants its answer unpacked.
  using Answered = std::function<void(const channel::Unpacked&)>;
  void send(const std::string& from, http::Request request, Answered done);

  bool is_tracing() const { return tracing_; }
  template <typename... Args>
  void trace(fmt::format_string<Args...> format, Args&&... args) const {
    if (!tracing_) return;
    fmt::print("{:>7} {}\n", (now_ - start).count(),
               fmt::format(format, std::forward<Args>(args)...));
  }

  static constexpr Instant start{Duration(1'800'000'000'000)};
  Chance chance;
  Instant calm_at = start;
  int network_faults = 0;  // The odds of each kind, in percent.
  std::uint64_t exchanges = 0;
  std::map<std::string, int> times_found_down;  // By a probe, for each host.
  // Sees each request as it arrives.
  std::function<void(const Exchange&, const core::Decoded&)> tap;

 private:
  friend class Exchange;
  Duration latency();
  void arrive(const ExchangePtr& exchange);

  bool tracing_;
  Instant now_ = start;
  std::multimap<Instant, std::function<void()>> events_;
  std::map<std::string, Host*> hosts_;
  std::map<std::string, Instant> cut_until_;
};

std::shared_ptr<const Url> url_of(const std::string& text);
http::ReceivedResponse as_received(const http::Response& response);
inline http::Response accepted() { return {.status = 202}; }

}  // namespace rmproxy::simulation
