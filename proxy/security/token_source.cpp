#include "proxy/security/token_source.h"

#include <utility>

namespace rmproxy::security {

bool TokenSource::read(const http::Exchanged& exchanged, Instant now) {
  Result<Grant> grant = client_.grant_in(exchanged);
  const std::optional<Error> earlier = std::exchange(first_refusal_, std::nullopt);
  if (grant) {
    keep(std::move(grant->access_token), grant->lifetime, now);
    return true;
  }
  const bool is_refusal = exchanged && (exchanged->status == 400 || exchanged->status == 401);
  if (earlier || (is_refusal && !client_.proof))
    proof_ = proof_ == ClientProof::basic ? ClientProof::form : ClientProof::basic;
  if (!earlier && is_refusal && !client_.proof) {
    first_refusal_ = grant.error();
    return false;
  }
  // If one proof got past the check of the client, its refusal is the one that says what is wrong.
  const bool says_less = earlier && is_refusal && blames_client(*exchanged);
  on_failure(says_less ? *earlier : grant.error(), exchanged, now);
  return true;
}

}  // namespace rmproxy::security
