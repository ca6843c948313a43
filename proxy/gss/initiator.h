// Makes the tokens with which the proxy logs in, by Kerberos or NTLM.
//
// Promise: no credentials but the given ones are used, and none is written to a file. NTLM stands
//          in for Kerberos only where no KDC is known, and never because a KDC failed or refused.
// Threads: one at a time, and never a loop's, since it may wait for the KDC.
#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>

#include "base/result.h"
#include "proxy/gss/identity.h"

namespace rmproxy::gss {

struct Credentials;
struct Context;

struct Token {
  std::string bytes;  // Empty if there is no more to say.
  bool is_kerberos = false;
  bool is_complete = false;          // Under mutual Kerberos, the target has then proved who it is.
  std::shared_ptr<Context> context;  // For the next step.
};

enum class Mechanism { spnego, ntlm, kerberos };  // SPNEGO has one of the others inside.
// Besides a login, a context may have to encrypt, and without waiting for the target's proof.
enum class Aim { login, sealing, sealing_at_once };

class Initiator {
 public:
  Initiator(Identity identity, std::string host, Mechanism mechanism);

  // `binding` is the channel's application data, or empty.
  Result<Token, Refusal> open(std::string_view binding, Aim aim = Aim::login);
  static Result<Token, Refusal> answer(const std::shared_ptr<Context>& context,
                                       std::string_view challenge, std::string_view binding);
  static Result<std::string> key_of(const Context& context);  // Of Kerberos.
  static Result<std::string> unwrap(const Context& context, std::string_view sealed);

  // Until then, open() does not ask the KDC.
  std::chrono::system_clock::time_point ready_until() const;
  // The next open() asks the KDC anew.
  void forget() { credentials_.reset(); }

 private:
  using Acquired = Result<std::shared_ptr<const Credentials>, Refusal>;

  Acquired credentials() const;
  Acquired for_kerberos() const;
  Acquired for_ntlm() const;

  Identity identity_;
  std::string host_;
  Mechanism mechanism_;
  std::shared_ptr<const Credentials> credentials_;
};

}  // namespace rmproxy::gss
