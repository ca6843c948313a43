// Fills the target's wss::TokenSupply with the source of its Kerberos, SPNEGO, issued or SAML
// token.
#pragma once

#include "proxy/config/table.h"

namespace rmproxy::config {

struct TokenTables {
  Table& endpoint;
  Table& security;
  Table& sts;
};

// Call after settle_security(). It also refuses those settings where the policy has no such token.
// `principal` is the WSDL's.
void settle_tokens(EndpointDraft& draft, const TokenTables& tables, const std::string& principal);

}  // namespace rmproxy::config
