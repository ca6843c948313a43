// X.509 certificates and RSA keys, through OpenSSL. Strings hold raw bytes.
//
// Threads: any. Copies share one immutable value.
#pragma once

#include <openssl/types.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "policy/protection.h"

namespace rmproxy::wss {

class Certificate {
 public:
  struct Facts {
    std::string der;
    std::string thumbprint;
    std::string subject_key;  // Its SubjectKeyIdentifier.
    std::string subject;      // As in RFC 2253.
    std::string issuer;
    std::string serial;  // In decimal.
    Instant not_before;
    Instant not_after;
    std::shared_ptr<X509> native;
  };

  static std::optional<Certificate> from_der(std::string_view der);
  // All that are in the bytes of a PEM or DER file.
  static Result<std::vector<Certificate>> read_all(std::string_view file);

  const Facts* operator->() const { return facts_.get(); }
  bool operator==(const Certificate& other) const { return facts_->der == other->der; }

  // Whether it holds an RSA key that is long enough, and may be used now.
  Result<> check_usable(Instant now) const;
  bool verifies(policy::Hash hash, std::string_view data, std::string_view signature) const;
  std::string wrap(std::string_view key) const;  // RSA-OAEP with SHA-1.

 private:
  explicit Certificate(std::shared_ptr<X509> native);

  friend class Identity;
  std::shared_ptr<const Facts> facts_;
};

// A certificate of ours, with its private key.
class Identity {
 public:
  // From the files' bytes. `key` is empty if `certificate` is PKCS #12, or PEM with both.
  static Result<Identity> read(std::string_view certificate, std::string_view key,
                               const std::string& password);

  const Certificate& certificate() const { return certificate_; }
  std::string sign(policy::Hash hash, std::string_view data) const;
  std::optional<std::string> unwrap(std::string_view wrapped) const;

 private:
  Identity(Certificate certificate, std::shared_ptr<EVP_PKEY> key)
      : certificate_(std::move(certificate)), key_(std::move(key)) {}

  Certificate certificate_;
  std::shared_ptr<EVP_PKEY> key_;
};

// Certificates that are trusted, as are those that they issued.
class Authorities {
 public:
  Authorities() : Authorities(std::vector<Certificate>()) {}
  explicit Authorities(std::vector<Certificate> certificates);

  const std::vector<Certificate>& certificates() const { return certificates_; }
  // Reading a certificate and checking its chain are slow, so a verdict stands for a minute.
  Result<Certificate> vouch_for(const std::string& der, Instant now) const;

 private:
  struct State;
  Result<> check(const Certificate& certificate, Instant now) const;

  std::vector<Certificate> certificates_;
  std::shared_ptr<State> state_;
};

}  // namespace rmproxy::wss
