// What a request and its response share. protect() and verify() each take one and add to it.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "proxy/wss/context.h"
#include "proxy/wss/party.h"

namespace rmproxy::wss {

// The initiator is the service's client, even when the service calls it back.
enum class Role { initiator, recipient };

struct WrappedKey {
  std::string bytes;
  std::string digest;  // Of its wrapped form, by which a response names it.
};

struct Exchange {
  const policy::Protection& protection() const {
    return is_bootstrap ? *party->protection.bootstrap : party->protection;
  }
  bool is_under_tls_alone() const { return protection().binding == policy::Binding::transport; }
  bool is_request() const { return !request_signatures; }  // The message whose turn it is.
  // Whether the request proves who the initiator is, apart from any context.
  bool has_credentials() const {
    return protection().username != policy::UsernameToken::none || protection().endorsement ||
           protection().binding == policy::Binding::asymmetric;
  }
  // Whether `token` stands among the parts that may be signed and encrypted, and not with the keys.
  bool has_supporting_token() const {
    const std::optional<policy::TokenUse>& use = protection().token;
    return token && (use->purpose == policy::TokenUse::Purpose::accompanies ||
                     (!is_under_tls_alone() && (use->is_signed || use->is_encrypted)));
  }
  // Starts the Id of each Timestamp of ours, so that our own message cannot be played back to us.
  std::string_view own_mark() const {
    return role == Role::initiator ? "_initiator" : "_recipient";
  }

  std::shared_ptr<const Party> party;
  Role role = Role::initiator;  // Ours.
  bool is_bootstrap = false;    // It asks for a context, or renews `context`.
  ContextPtr context;
  ContextKey context_key;
  TokenPtr token;  // For protection().token.
  std::optional<WrappedKey> wrapped_key;
  std::optional<Certificate> partner;
  std::optional<std::vector<std::string>> request_signatures;
};

}  // namespace rmproxy::wss
