#include "proxy/core/ingress/keys.h"

#include "proxy/core/runtime/callers.h"

namespace rmproxy::core {

Keys keys_of(const Incoming& in) {
  const auto& [given, is_idempotency_key, content, further] = in.arrival.repeat;
  if (given.empty()) return {};
  const std::string& endpoint = in.endpoint().name();
  const Peer& peer = in.arrival.peer;
  const std::string& origin = peer.name.empty() ? peer.address : in.caller;
  Keys keys{.own = digest_of(scoped(endpoint, in.caller, given)), .content = content};
  keys.twin = digest_of(scoped(endpoint, origin, given) + '\n' + keys.content);
  if (further.empty() && origin == in.caller) return keys;
  keys.bare = digest_of(scoped(endpoint, origin, given));
  if (!further.empty()) keys.own = in.runtime().ids.pseudonym(keys.own + further);
  return keys;
}

}  // namespace rmproxy::core
