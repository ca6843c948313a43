// Operators' pauses of endpoints, which outlast a restart and may end by themselves.
#pragma once

#include <map>
#include <string>

#include "proxy/core/source/outbound_sequences.h"

namespace rmproxy::core {

class Pauses final : public Actor {
 public:
  using Facts = std::map<std::string, std::string>;

  Pauses(Runtime& runtime, Polls& polls, Lanes& lanes, OutboundSequences& outbound)
      : Actor(runtime.scheduler),
        runtime_(runtime),
        polls_(polls),
        lanes_(lanes),
        outbound_(outbound) {}

  void pause(Endpoint& endpoint, Instant until);
  void resume(Endpoint& endpoint);
  // All that waits for a timer to try its target does so now.
  void stop_waiting(Endpoint& endpoint);

  void restore(const Facts& facts);
  void write_to(Facts& facts) const;

 private:
  void advance() override;

  Runtime& runtime_;
  Polls& polls_;
  Lanes& lanes_;
  OutboundSequences& outbound_;
};

}  // namespace rmproxy::core
