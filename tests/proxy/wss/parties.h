// Both sides of a secured link, for the tests and the fuzzer.
#pragma once

#include "policy/presets.h"
#include "proxy/soap/namespaces.h"
#include "proxy/wss/layout.h"
#include "proxy/wss/protect.h"
#include "proxy/wss/trust.h"
#include "proxy/wss/verify.h"

namespace rmproxy::wss {

inline Party party_of(std::string_view preset, bool conversation = true,
                      policy::Generation generation = policy::Generation::v2007) {
  const policy::Preset found = *policy::find_preset(preset, generation, conversation);
  return {.protection = found.protection, .other_operations = {found.operations, found.operations}};
}

inline std::string envelope_with(std::string_view body, std::string_view headers = {},
                                 soap::Version version = soap::Version::v1_2) {
  return fmt::format(R"(<e:Envelope xmlns:e="{}" xmlns:a="{}" xmlns:r="{}"><e:Header>)"
                     "<a:Action>urn:do</a:Action>{}</e:Header><e:Body>{}</e:Body></e:Envelope>",
                     soap::ns::of(version), soap::ns::wsa2005, soap::ns::rm11, headers, body);
}

inline soap::Envelope scan(std::string_view text) { return scanned(Bytes(std::string(text)), {}); }

// The state of one exchange at either end. Under WS-SecureConversation they share a context.
struct Ends {
  Ends(Party party, const Identity& client, const Identity& service)
      : now(std::max(client.certificate()->not_before, service.certificate()->not_before) +
            std::chrono::hours(1)) {
    const ContextKey key{{}, std::string(party.protection.suite.key_size, 'k'), now + lifetime};
    issued = std::make_shared<const Context>(Context{.identifier = "urn:context", .keys = {key}});
    party.identity = service;
    party.authorities = Authorities({client.certificate()});
    recipient = {.party = std::make_shared<const Party>(party), .role = Role::recipient};
    party.identity = client;
    party.login = {"ann", "secret"};
    initiator = {.party = std::make_shared<const Party>(party), .partner = service.certificate()};
    if (!party.protection.bootstrap) return;
    Context held = *issued;
    held.token_id = "token";
    held.token = R"(<c:SecurityContextToken xmlns:c="urn:c" Id="token">)"
                 "<c:Identifier>urn:context</c:Identifier></c:SecurityContextToken>";
    initiator.context = std::make_shared<const Context>(held);
    initiator.context_key = key;
  }

  // Throws a Refusal if it cannot be protected.
  std::string send(Exchange& from, std::string_view plain) const {
    const auto sent =
        protect(from, Bytes(std::string(plain)), from.party->other_operations.request, now);
    if (!sent) throw Refusal("{}", sent.error().cause);
    return std::string(sent->view());
  }

  Result<Verified, Refusal> receive(Exchange& to, std::string_view wire) const try {
    const FindContext find = [&](const std::string&) { return issued; };
    return verify(to, scan(wire), to.party->other_operations.request, find, {}, now);
  } catch (const Refusal& refusal) {
    return refusal;
  }

  static constexpr Duration lifetime = std::chrono::hours(1);

  Instant now;
  ContextPtr issued;
  Exchange initiator;
  Exchange recipient;
};

}  // namespace rmproxy::wss
