// Puts questions to third parties, such as a token server: each once, however many wait for it.
//
// Threads: ask() from any; `then` runs on the main loop.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "proxy/net/client.h"
#include "proxy/security/inquiry.h"

namespace rmproxy::engine {

class Inquiries {
 public:
  using InquiryPtr = std::shared_ptr<security::Inquiry>;

  Inquiries(net::Loop& loop, Instant (&clock)()) : loop_(loop), clock_(clock) {}

  // `then` runs when it has ended, well or not.
  void ask(InquiryPtr inquiry, std::function<void()> then = nullptr);

 private:
  void send(const InquiryPtr& inquiry);
  void read(const InquiryPtr& inquiry, const http::Exchanged& exchanged);

  net::Loop& loop_;
  Instant (&clock_)();
  std::map<InquiryPtr, std::vector<std::function<void()>>> under_way_;
  std::optional<net::Client> client_;  // Its own, so that no answer waits for the memory budget.
};

}  // namespace rmproxy::engine
