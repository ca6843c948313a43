#include "policy/presets.h"

#include <initializer_list>

#include "policy/coverage.h"

namespace rmproxy::policy {
namespace {

constexpr CertificateUse sent_to_recipient{.from_initiator = true};

void add_headers(Parts& parts, const char* ns, std::initializer_list<const char*> names) {
  for (const char* name : names) include(parts, {.headers = {{ns, name}}});
}

// Of every version, since a party may speak any.
Parts body_and_addressing() {
  Parts parts{.body = true};
  for (const char* ns : {"http://www.w3.org/2005/08/addressing",
                         "http://schemas.xmlsoap.org/ws/2004/08/addressing"}) {
    add_headers(parts, ns,
                {"To", "From", "FaultTo", "ReplyTo", "MessageID", "RelatesTo", "Action"});
  }
  return parts;
}

Parts with_sequence_headers(Parts parts) {
  constexpr const char* rm11 = "http://docs.oasis-open.org/ws-rx/wsrm/200702";
  for (const char* ns : {"http://schemas.xmlsoap.org/ws/2005/02/rm", rm11}) {
    add_headers(parts, ns, {"Sequence", "SequenceAcknowledgement", "AckRequested"});
  }
  add_headers(parts, rm11, {"UsesSequenceSTR"});
  return parts;
}

// How the initiator proves who it is.
Protection credentials_of(std::string_view name, Generation generation) {
  Protection protection{.generation = generation, .timestamp = true};
  if (name.starts_with("message-")) {
    protection.binding = Binding::symmetric;
    protection.derived_keys = protection.encrypt_signature = true;
  } else if (!name.starts_with("transport-")) {
    protection.binding = Binding::asymmetric;
    protection.initiator = sent_to_recipient;
    protection.encrypt_signature = name != "signed";
    return protection;
  }
  if (name.ends_with("-username")) protection.username = UsernameToken::text;
  if (name.ends_with("-certificate")) protection.endorsement = sent_to_recipient;
  protection.signature_confirmation = name == "message-certificate";
  if (name == "transport-certificate") {
    add_headers(protection.endorsed, "http://www.w3.org/2005/08/addressing", {"To"});
  }
  return protection;
}

Protection in_conversation(Protection bootstrap) {
  const bool is_symmetric = bootstrap.binding == Binding::symmetric;
  if (is_symmetric) bootstrap.coverage = {body_and_addressing(), {.body = true}};
  return {.generation = bootstrap.generation,
          .binding = bootstrap.binding,
          .timestamp = true,
          .derived_keys = is_symmetric,
          .encrypt_signature = is_symmetric,
          .bootstrap = std::make_shared<const Protection>(std::move(bootstrap))};
}

}  // namespace

std::optional<Preset> find_preset(std::string_view name, Generation generation, bool conversation) {
  if (std::ranges::count(preset_names, name) == 0) return std::nullopt;
  Protection protection = credentials_of(name, generation);
  if (conversation && protection.binding != Binding::asymmetric) {
    protection = in_conversation(protection);
  }
  if (protection.binding == Binding::transport) return Preset{protection, {}};
  protection.coverage.signed_parts = with_sequence_headers(body_and_addressing());
  return Preset{protection, {protection.coverage.signed_parts, {.body = name != "signed"}}};
}

}  // namespace rmproxy::policy
