// A running proxy: the store, the core and the partners' listener on one event loop.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "proxy/engine/audit_keeper.h"
#include "proxy/engine/front_door.h"
#include "proxy/engine/runner.h"
#include "proxy/options/options.h"

namespace rmproxy::engine {

class Engine {
 public:
  // Opens the store and listens. Nothing is served until the loop runs, with Runner::on_idle().
  static Result<std::unique_ptr<Engine>> start(net::Loop& loop, const Options& options,
                                               std::unique_ptr<Tenancy> tenancy = nullptr);

  Runner& runner() { return *runner_; }
  AuditKeeper& audit() { return *audit_; }
  FrontDoor& front_door() { return *front_door_; }
  const net::Server& server() const { return *server_; }
  const std::string& url() const { return url_; }  // Where it listens.

  // Takes the endpoints, their policies and the certificates; on failure, nothing.
  Result<> reconfigure(const Options& options);
  // Stops listening, finishes what is in flight, and then calls `done`.
  void stop(std::function<void()> done);

 private:
  core::Settings settings_in(const Options& options) const;

  std::shared_ptr<store::Folder> folder_;
  std::string url_;
  std::unique_ptr<Tenancy> tenancy_;  // Null unless the store is shared.
  std::unique_ptr<Runner> runner_;
  std::unique_ptr<AuditKeeper> audit_;
  std::unique_ptr<FrontDoor> front_door_;
  std::unique_ptr<net::Server> server_;
};

}  // namespace rmproxy::engine
