// What follows once the store is known to be older than what partners have seen.
#pragma once

#include <string_view>

#include "proxy/core/runtime/runtime.h"

namespace rmproxy::core {

// Tells the operator, and flags all that has been waiting since the start as a possible repeat.
// It ends no other sequence: the sign is one partner's word, and each has a check of its own.
void note_going_back(Context& context, Endpoint& endpoint, std::string_view sequence,
                     std::string_view sign);

}  // namespace rmproxy::core
