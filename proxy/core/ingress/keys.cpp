#include "proxy/core/ingress/keys.h"

#include "proxy/core/destination/inbound_sequences.h"
#include "proxy/core/runtime/passed_headers.h"
#include "proxy/secrets/redaction.h"
#include "proxy/soap/media_type.h"

namespace rmproxy::core {
namespace {

// Of its Action, Body and attachments. A repeat may have other headers and another MIME boundary.
std::string content_digest(const soap::Message& message) {
  std::string_view tail = message.payload.tail.view();
  std::string digests =
      digest_of(tail.substr(message.body_begin, message.body_end - message.body_begin));
  if (!message.payload.multipart_type.empty()) {
    const std::string delimiter =
        "\n--" + soap::parameter_in(message.payload.multipart_type, "boundary");
    for (std::size_t end = tail.find(delimiter); end != std::string_view::npos;) {
      tail.remove_prefix(end + delimiter.size());
      end = tail.find(delimiter);
      digests += digest_of(tail.substr(0, end));
    }
  }
  return digest_of(digests + message.action);
}

// What the target may know a user by, beyond what makes the caller.
std::string further_credentials(const Incoming& in) {
  std::string all;
  for (const auto& [name, value] : in.arrival.headers) {
    if (!equal_ignoring_case(name, idempotency_header) && secrets::is_named_like_a_secret(name) &&
        !(equal_ignoring_case(name, "Authorization") && in.arrival.peer.name.empty())) {
      append_header(all, name, value);
    }
  }
  if (const std::optional<soap::Security>& security = in.message().security;
      security && security->token) {
    const soap::UsernameToken& token = *security->token;
    // A digest differs each time.
    append_header(all, token.user, token.type.ends_with("Digest") ? "" : token.password);
  }
  return all;
}

}  // namespace

Keys keys_of(const Incoming& in) {
  std::string given(http::find(in.arrival.headers, idempotency_header));
  if (given.empty()) given = in.spoken.message_id;
  if (given.empty()) return {};
  const std::string& endpoint = in.endpoint().name();
  const Peer& peer = in.arrival.peer;
  const std::string& origin = peer.name.empty() ? peer.address : in.caller;
  Keys keys{.own = digest_of(scoped(endpoint, in.caller, given)),
            .content = content_digest(in.message())};
  keys.twin = digest_of(scoped(endpoint, origin, given) + '\n' + keys.content);
  const std::string further = further_credentials(in);
  if (further.empty() && origin == in.caller) return keys;
  keys.bare = digest_of(scoped(endpoint, origin, given));
  if (!further.empty()) keys.own = in.context().ids.pseudonym(keys.own + further);
  return keys;
}

}  // namespace rmproxy::core
