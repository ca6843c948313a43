// A Kerberos, SPNEGO or SAML token that is ready for a Security header, and where it comes from.
#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "proxy/security/token_keeper.h"
#include "proxy/security/windows_account.h"

namespace rmproxy::wss {

struct Token {
  std::string element;    // It declares its namespaces.
  std::string id;         // By which a signature covers it.
  std::string reference;  // A SecurityTokenReference to it.
  std::string name;       // By which a response refers to it.
  std::string key;        // Empty unless its proof is a secret.
  Instant expires_at = never;
  std::string seal;  // The start of its issuer's signature, without which a copy is of no use.
  bool is_assertion = false;  // In plain, and so signed through `reference`.
};
using TokenPtr = std::shared_ptr<const Token>;

// WCF names its tokens by the URI of 2005 in either generation, and proves who it is. CXF takes
// only its generation's URI, and sends no token back, so it must not be asked for a proof.
enum class SpnegoDialect { wcf, cxf };

// It has an account, an STS or assertions, as the policy::TokenUse needs.
struct TokenSupply {
  std::shared_ptr<security::WindowsAccount> account;
  std::atomic<SpnegoDialect> dialect = SpnegoDialect::wcf;  // The one that last worked.
  std::shared_ptr<security::Inquiry> sts;
  std::string sts_password;  // For views to hide.
  // From SPNEGO or from the STS.
  std::shared_ptr<security::TokenKeeper<TokenPtr>> kept =
      std::make_shared<security::TokenKeeper<TokenPtr>>();
  TokenPtr assertion;  // From a file.
  bool takes_callers_assertions = false;
};

}  // namespace rmproxy::wss
