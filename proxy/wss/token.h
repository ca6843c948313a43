// Makes a Token of a Kerberos ticket, a negotiated context or a SAML assertion.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "proxy/soap/envelope.h"
#include "proxy/wss/context.h"
#include "proxy/wss/token_supply.h"

namespace rmproxy::wss {

Token kerberos_token(std::string_view request, std::string key);
Token token_of(const Context& context, policy::Generation generation);

bool is_assertion(soap::Element element);  // Of SAML 1.1 or 2.0.
// Neither checks its signature, which is for the target to do.
Result<Token> assertion_token(soap::Element assertion);
Result<Token> assertion_in_file(std::string_view file);
// What the STR transform makes of it, where no default namespace is in scope. Throws a Refusal.
std::string dereferenced(const Token& token);

}  // namespace rmproxy::wss
