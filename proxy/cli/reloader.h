// Gives a running proxy its configuration anew.
//
// Promise: a configuration that is refused changes nothing.
// Threads: the main loop. Reading may fetch a WSDL, so it is done aside, one reading at a time.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "proxy/admin/listener.h"
#include "proxy/config/config.h"

namespace rmproxy::cli {

class Reloader {
 public:
  using Read = std::function<Result<config::Configuration>()>;

  Reloader(net::Loop& loop, engine::Engine& engine, admin::Listener& admin, const Options& started,
           Read read);

  // `report` hears of a reading that began no earlier than this call.
  void reload(admin::ReloadReport report);

 private:
  void read();
  void conclude(Result<config::Configuration> fresh);
  Result<admin::Reloaded> apply(config::Configuration fresh);

  net::Loop& loop_;
  engine::Engine& engine_;
  admin::Listener& admin_;
  const Options& started_;
  Read read_;
  std::set<std::string> endpoints_;
  std::vector<admin::ReloadReport> of_this_reading_;
  std::vector<admin::ReloadReport> of_next_reading_;
};

}  // namespace rmproxy::cli
