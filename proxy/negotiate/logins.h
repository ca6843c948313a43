// Sends requests under Windows logins: it performs each handshake's steps, and keeps the
// connections that they log in.
//
// Promise: a connection serves one Login only. Each Login takes at most one worker, and a password
//          that has not yet worked is tried by one request at a time.
// Threads: the main loop.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "proxy/net/client.h"
#include "proxy/security/login.h"

namespace rmproxy::negotiate {

struct Account;

struct Errand {
  std::shared_ptr<const security::Login> login;
  http::Request request;
  // Asked before each leg. After false, nothing more is sent and `done` never runs.
  std::function<bool()> is_wanted;
  // Runs later, on any loop. With a `refusal`, which is its cause, the response is a 401 of ours.
  std::function<void(http::Exchanged, net::Held, std::string refusal)> done;
};

class Logins {
 public:
  Logins(net::Loop& loop, net::Client& client) : loop_(loop), client_(client) {}
  Logins(const Logins&) = delete;
  Logins& operator=(const Logins&) = delete;
  ~Logins();

  void send(Errand errand);

 private:
  std::shared_ptr<Account> account_of(const std::shared_ptr<const security::Login>& login);

  net::Loop& loop_;
  net::Client& client_;
  std::map<std::weak_ptr<const security::Login>, std::shared_ptr<Account>, std::owner_less<>>
      accounts_;
};

}  // namespace rmproxy::negotiate
