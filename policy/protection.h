// What WS-SecurityPolicy asks of the messages between two parties.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace rmproxy::policy {

enum class Generation { v2005, v2007 };  // Of WS-Trust and WS-SecureConversation.
enum class Binding { transport, asymmetric, symmetric };
enum class Hash { sha1, sha256 };
enum class KeyReference { thumbprint, issuer_serial, subject_key };
enum class UsernameToken { none, text, digest };

struct Suite {
  // In bytes, as is `key_size`.
  std::size_t signing_key_size() const { return std::min<std::size_t>(key_size, 24); }
  bool operator==(const Suite&) const = default;

  std::size_t key_size = 32;
  Hash digest = Hash::sha1;
  Hash signature = Hash::sha1;  // That we make. One with `digest` is accepted too.
  bool gcm = false;
};

// How messages name a certificate that they do not carry, and which of them do carry it.
struct CertificateUse {
  bool operator==(const CertificateUse&) const = default;

  KeyReference reference = KeyReference::thumbprint;
  bool from_initiator = false;
  bool from_recipient = false;
};

struct Parts {
  struct Header {
    std::string ns;
    std::string name;  // Empty for all of that namespace.
    bool operator==(const Header&) const = default;
  };

  bool has_header(std::string_view ns, std::string_view name) const {
    return all_headers || std::ranges::any_of(headers, [&](const Header& header) {
             return header.ns == ns && (header.name.empty() || header.name == name);
           });
  }
  bool operator==(const Parts&) const = default;

  bool body = false;
  bool all_headers = false;
  std::vector<Header> headers;
};

struct Coverage {
  bool operator==(const Coverage&) const = default;

  Parts signed_parts;
  Parts encrypted_parts;
};

// A token that others make for the initiator, which only carries it.
struct TokenUse {
  enum class Kind { kerberos, spnego, issued, saml };
  enum class Purpose { protects, endorses, accompanies };  // The first as the binding's own token.
  enum class Proof { none, secret, certificate };          // The key that its holder signs with.

  bool is_windows() const { return kind == Kind::kerberos || kind == Kind::spnego; }
  bool operator==(const TokenUse&) const = default;

  Kind kind = Kind::kerberos;
  Purpose purpose = Purpose::protects;
  Proof proof = Proof::secret;
  // As a supporting token.
  bool derived_keys = false;
  bool is_signed = false;
  bool is_encrypted = false;
  // As an IssuedToken.
  std::string issuer;
  std::size_t key_size = 0;  // In bytes; 0 leaves it to the suite.
  std::string wishes;        // The rest of its template, as XML.
};

// In the order of TokenUse::Kind.
inline constexpr std::array<std::string_view, 4> token_names{"KerberosToken", "SpnegoContextToken",
                                                             "IssuedToken", "SamlToken"};

inline std::string name_of(const TokenUse& token) {
  return std::string(token_names.at(static_cast<std::size_t>(token.kind)));
}

struct Protection {
  bool has_token_that(TokenUse::Purpose purpose) const {
    return token && token->purpose == purpose;
  }
  bool is_endorsed() const { return endorsement || has_token_that(TokenUse::Purpose::endorses); }

  Generation generation = Generation::v2007;
  Binding binding = Binding::transport;
  Suite suite;
  bool timestamp = false;
  bool timestamp_last = false;
  bool derived_keys = false;  // From the symmetric key or the context's.
  bool encrypt_signature = false;
  bool encrypt_before_signing = false;  // Only with no other encrypted part than the Body.
  bool signature_confirmation = false;
  CertificateUse initiator;  // Of an asymmetric binding.
  CertificateUse recipient;  // Of an asymmetric one, or a symmetric one with no `bootstrap`.

  // What the initiator adds to each of its messages.
  UsernameToken username = UsernameToken::none;
  std::optional<CertificateUse> endorsement;
  std::optional<TokenUse> token;  // Here or in `bootstrap`, but not in both.
  Parts endorsed;  // Besides the primary signature, or under a transport binding the Timestamp.

  Coverage coverage;  // Of every message, those of WS-ReliableMessaging and WS-Trust included.
  // Set under WS-SecureConversation. It protects the requests for a context, whose key then is the
  // symmetric binding's or endorses under the transport binding.
  std::shared_ptr<const Protection> bootstrap;
};

inline bool operator==(const Protection& one, const Protection& other) {
  const auto own = [](const Protection& p) {
    return std::tie(p.generation, p.binding, p.suite, p.timestamp, p.timestamp_last, p.derived_keys,
                    p.encrypt_signature, p.encrypt_before_signing, p.signature_confirmation,
                    p.initiator, p.recipient, p.username, p.endorsement, p.token, p.endorsed,
                    p.coverage);
  };
  if (own(one) != own(other) || !one.bootstrap != !other.bootstrap) return false;
  return !one.bootstrap || *one.bootstrap == *other.bootstrap;
}

// False for a transport binding with at most a UsernameToken, where nothing is signed.
inline bool needs_keys(const Protection& protection) {
  return protection.binding != Binding::transport || protection.endorsement || protection.token ||
         protection.bootstrap;
}

// Its own or its bootstrap's; null if neither has one.
inline const TokenUse* token_in(const Protection& protection) {
  if (protection.token) return &*protection.token;
  return protection.bootstrap ? token_in(*protection.bootstrap) : nullptr;
}

}  // namespace rmproxy::policy
