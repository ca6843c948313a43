// Blocking exchanges that may need a Windows login, for commands and start-up.
#pragma once

#include <memory>

#include "proxy/negotiate/logins.h"

namespace rmproxy::negotiate {

class Fetcher {
 public:
  explicit Fetcher(const security::Login& login)
      : login_(std::make_shared<const security::Login>(login)) {}

  // For the login's own origin only. A login that fails is a failure to send.
  http::Exchanged fetch(http::Request request);

 private:
  std::shared_ptr<const security::Login> login_;
  net::Loop loop_;
  net::Client client_{loop_, {}};
  Logins logins_{loop_, client_};
};

}  // namespace rmproxy::negotiate
