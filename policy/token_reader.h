// Reads a KerberosToken, SpnegoContextToken, IssuedToken or SamlToken assertion.
#pragma once

#include <optional>

#include "policy/protection.h"
#include "policy/xml.h"

namespace rmproxy::policy {

// Nothing for an assertion of any other name. `is_asymmetric` is for an InitiatorToken.
std::optional<TokenUse> read_token(const xmlNode* assertion, TokenUse::Purpose purpose,
                                   bool is_asymmetric);

}  // namespace rmproxy::policy
