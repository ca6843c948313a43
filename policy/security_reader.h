// What an alternative's WS-SecurityPolicy assertions ask of messages.
//
// Promise: time is linear in the alternative, and is counted against the normaliser's allowance.
#pragma once

#include "policy/normal_form.h"
#include "policy/terms.h"

namespace rmproxy::policy {

MessageSecurity read_message_security(const Alternative& alternative, Normaliser& normaliser);

// Whether a party that cannot honour the assertion may pass it over.
bool is_ignorable(const xmlNode* assertion);

}  // namespace rmproxy::policy
