// What every part of the core stands on: the time, the settings, timers, writes and ids.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "proxy/core/runtime/batcher.h"
#include "proxy/core/runtime/endpoint.h"
#include "proxy/core/runtime/identifiers.h"
#include "proxy/core/runtime/scheduler.h"
#include "proxy/core/runtime/shell.h"

namespace rmproxy::core {

struct Runtime {
  Runtime(Shell& shell, const store::Snapshot& snapshot)
      : shell(shell), batcher(snapshot.epoch), ids(shell, batcher, snapshot.facts) {}

  Instant now() const { return shell.now(); }
  // Made on first use, as the store may name one that the configuration does not.
  Endpoint& endpoint(std::string_view name);
  void configure(Settings new_settings);

  Shell& shell;
  Settings settings;
  bool stopping = false;
  bool disk_is_low = false;

  Scheduler scheduler;
  std::unordered_map<std::string, Endpoint, TextHash, std::equal_to<>> endpoints;
  Batcher batcher;
  Identifiers ids;
  // A target's messages that came inside an answer. They are received as soon as it is dealt with.
  std::vector<Arrival> inbox;
};

}  // namespace rmproxy::core
