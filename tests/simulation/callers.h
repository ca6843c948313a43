// The parties that send letters to the near proxy.
#pragma once

#include <memory>

#include "proxy/channel/rendering.h"
#include "tests/simulation/node.h"

namespace rmproxy::simulation {

class Caller {
 public:
  virtual ~Caller() = default;
  // It has nothing more to send, and waits for nothing that it was promised.
  virtual bool is_done() const = 0;
};

struct Stage {
  World& world;
  Ledger& ledger;
  const Scenario& scenario;
  Node& proxy;
};

std::unique_ptr<Caller> make_plain_caller(const Stage& stage, const CallerPlan& plan);
std::unique_ptr<Caller> make_reliable_caller(const Stage& stage, const CallerPlan& plan);

inline http::Request request_to(const std::string& address, const core::Outgoing& message) {
  http::Request request = channel::to_request(message, address);
  request.url = url_of(address);
  return request;
}

}  // namespace rmproxy::simulation
