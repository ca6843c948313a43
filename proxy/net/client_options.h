// The limits and times that a client keeps to.
#pragma once

#include <cstddef>
#include <memory>

#include "base/time.h"
#include "proxy/net/budget.h"

namespace rmproxy::net {

struct ClientOptions {
  std::size_t max_header_size = 64 << 10;
  std::size_t max_body_size = 64 << 20;
  Duration connect_timeout{10'000};
  // How long an idle connection must stay open to show that the target is not closing it. Not a
  // round number, which a target's own idle timeout would be.
  Duration reuse_trial{70};
  std::shared_ptr<Budget> budget;  // Null: answers never wait.
  // How long an answer may wait for the budget, or keep others waiting, before it goes on into a
  // file. Well short of the time after which a target gives up on a reader.
  Duration overflow_after{2'000};
};

}  // namespace rmproxy::net
