// A Windows account as message security sees it. negotiate/message_account.h is the real one.
//
// Threads: any, but what makes a token is for workers, since it may wait for the KDC.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/result.h"

namespace rmproxy::security {

// One SPNEGO handshake. Strings hold raw bytes.
class SpnegoHandshake {
 public:
  virtual ~SpnegoHandshake() = default;
  virtual const std::string& token() const = 0;  // Our latest; empty if there is no more to say.
  virtual Result<> answer(std::string_view challenge) = 0;
  // Succeeds only for what the target itself has encrypted.
  virtual Result<std::string> unwrap(std::string_view sealed) = 0;
};

class WindowsAccount {
 public:
  struct Ticket {
    std::string request;  // An AP-REQ in GSSAPI's framing, good for one use.
    std::string key;
  };

  virtual ~WindowsAccount() = default;
  virtual bool has_tickets() const = 0;  // So ticket() will not wait.
  virtual Result<Ticket> ticket() = 0;
  virtual Result<std::shared_ptr<SpnegoHandshake>> open(bool wants_mutual_proof) = 0;

  // What the target made of the login. on_refused() returns the cause to show; `clock` is from
  // clock_complaint().
  virtual void on_accepted() = 0;
  virtual std::string on_refused(std::string_view reason, std::string_view clock,
                                 bool was_first_token) = 0;
};

}  // namespace rmproxy::security
