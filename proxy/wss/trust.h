// The messages of WS-Trust that issue, renew and cancel a security context.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/result.h"
#include "proxy/wss/context.h"

namespace rmproxy::wss {

enum class Ask { issue, renew, cancel };

std::string request_action(Ask ask, policy::Generation generation);
std::string response_action(Ask ask, policy::Generation generation);
std::optional<Ask> ask_named_by(std::string_view action, policy::Generation generation);

// The initiator's side of one exchange. Here and below, Bytes are a whole envelope.
class TokenRequest {
 public:
  // `context` is null for a new one.
  TokenRequest(Ask ask, const policy::Protection& session, ContextPtr context);

  Ask ask() const { return ask_; }
  std::string body() const;
  Result<Context> context_issued_in(const Bytes& response, Instant now) const;

 private:
  Ask ask_;
  policy::Generation generation_;
  std::size_t key_size_;
  ContextPtr context_;
  std::string entropy_;
};

// The recipient's. It adds a key to `context`, and an identifier if it has none, and gives the
// response's Body.
Result<std::string> issue(const Bytes& request, policy::Generation generation, Context& context,
                          Duration lifetime, Instant now);
std::string confirm_cancellation(const Bytes& request, policy::Generation generation);

std::string random_urn();

}  // namespace rmproxy::wss
