// Stages: protect the envelope in an HTTP body, and verify it. Under message security, MTOM's parts
// are put back first, since a signature covers the text that they stand for.
#pragma once

#include "base/http.h"
#include "proxy/soap/package.h"
#include "proxy/wss/protect.h"
#include "proxy/wss/verify.h"

namespace rmproxy::channel {

Result<std::monostate, wss::Unprotectable> protect_body(wss::Exchange& exchange,
                                                        http::Headers& headers, Chunks& body,
                                                        const policy::Coverage& coverage,
                                                        bool as_mtom, Instant now);

class SecuredBody {
 public:
  // Throws a wss::Refusal if it holds no envelope.
  SecuredBody(const wss::Party& party, http::Headers headers, const Bytes& body,
              const soap::Limits& limits);

  const soap::Envelope& envelope() const { return envelope_; }  // Not yet verified.
  std::string_view action() const;                              // Likewise.

  // On success, `headers` and `body` become those of the plain message.
  Result<wss::Verified, wss::Refusal> verify(wss::Exchange& exchange,
                                             const policy::Coverage& coverage,
                                             const wss::FindContext& find_context, Instant now,
                                             http::Headers& headers, Bytes& body) const;

 private:
  http::Headers headers_;
  soap::Limits limits_;
  soap::Package package_;
  soap::Envelope envelope_;
};

}  // namespace rmproxy::channel
