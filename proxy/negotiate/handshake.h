// The legs of one request under a Windows login: what each carries, and what its answer means.
// No socket, clock or GSSAPI call.
//
// Promise: the request goes again only after a 401. A leg that cannot log in has no body, so its
//          failure means that the request was not sent.
#pragma once

#include <optional>
#include <string>

#include "base/http.h"
#include "proxy/gss/initiator.h"
#include "proxy/security/credentials.h"

namespace rmproxy::negotiate {

// What is known of the connection that a leg went over.
struct Link {
  std::size_t number = 0;  // It changes with the connection.
  std::string binding;     // Empty without TLS.
};

class Handshake {
 public:
  enum class Step {
    send,     // leg(), and then on_exchanged().
    open,     // A first token, and then on_token().
    answer,   // A token for challenge(), and then on_token().
    verify,   // Likewise, but then on_verified(). The last exchange is the request's.
    finish,   // The last exchange is the request's.
    give_up,  // With refusal().
  };

  // `binding` is the target's, if it has been seen.
  Handshake(http::Request request, security::Scheme scheme, std::optional<std::string> binding,
            bool demands_proof);

  Step begin(bool is_logged_in);
  http::Request leg() const;
  Step on_exchanged(http::Exchanged& exchanged, const Link& link, Instant now);
  Step on_token(Result<gss::Token, gss::Refusal> token);
  // The answer of a target that has not proved who it is becomes a failure.
  void on_verified(const Result<gss::Token, gss::Refusal>& token, http::Exchanged& exchanged);

  const std::string& challenge() const { return challenge_; }
  const std::shared_ptr<gss::Context>& context() const { return token_.context; }
  std::string binding() const { return binding_.value_or(""); }
  const gss::Refusal& refusal() const { return refusal_; }
  bool has_logged_in() const { return has_logged_in_; }
  // Whether the connection's next request needs no token.
  bool stays_logged_in() const { return stays_logged_in_; }

 private:
  enum class Leg {
    certificate,  // Only to see the target's, which the token is bound to.
    logged_in,    // The request, with no token.
    greeting,     // NTLM's first token.
    proof,        // The request, with a token that may log in.
  };

  bool carries_request() const;
  Step on_taken(http::Exchanged& exchanged);
  void distrust(http::Exchanged& exchanged, std::string_view reason);
  Step on_denied(const http::ReceivedResponse& response, bool has_moved, Instant now);
  Step start_over();
  Step refuse(std::string_view reason);

  http::Request request_;
  security::Scheme scheme_;
  std::optional<std::string> binding_;
  bool demands_proof_;
  Leg leg_ = Leg::certificate;
  gss::Token token_;
  std::string challenge_;
  std::size_t link_ = 0;
  int denials_ = 0;
  std::string clock_complaint_;
  bool greets_with_request_ = false;
  bool has_logged_in_ = false;
  bool stays_logged_in_ = false;
  gss::Refusal refusal_;
};

}  // namespace rmproxy::negotiate
