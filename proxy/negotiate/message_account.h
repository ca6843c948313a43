// The Windows account behind a KerberosToken or a SpnegoContextToken.
//
// Promise: a login that has failed is tried again as seldom as one over HTTP.
#pragma once

#include "proxy/gss/initiator.h"
#include "proxy/security/windows_account.h"

namespace rmproxy::negotiate {

std::shared_ptr<security::WindowsAccount> message_account(gss::Identity identity, std::string host,
                                                          gss::Mechanism mechanism);

}  // namespace rmproxy::negotiate
