// What changes when the store is shared with other nodes: only some endpoints are ours, and only
// for as long as a lease lasts. proxy/cluster implements it.
//
// Threads: the main loop, unless noted.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string_view>

#include "proxy/core/runtime/settings.h"
#include "proxy/net/server.h"
#include "store/database.h"

namespace rmproxy::engine {

class FrontDoor;
class Runner;

using SteadyTime = std::chrono::steady_clock::time_point;

inline constexpr std::string_view lease_ran_out = "this node could not renew its lease in time";

class Tenancy {
 public:
  virtual ~Tenancy() = default;

  virtual void attach(Runner& runner, FrontDoor& door) = 0;
  virtual void configure(const core::Settings& settings) = 0;

  // On the store's thread.
  virtual Result<std::unique_ptr<store::Database>> open() = 0;
  virtual void on_enrolled(const store::Snapshot& snapshot) = 0;
  virtual void on_failed() = 0;
  virtual bool serves(std::string_view endpoint) const = 0;

  // Brings a partner's request to its owner's front door. On any connection's thread.
  virtual void route(http::ReceivedRequest request, std::shared_ptr<net::Responder> responder) = 0;
  // Finishes what is in flight, and hands everything over.
  virtual void leave(std::function<void()> done) = 0;
};

}  // namespace rmproxy::engine
