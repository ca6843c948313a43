// A message's trail: the subscribers that it has come through, oldest first, as in
// "billing@3fa94c01d2, audit@77b0e1c9aa". The marks tell ours from another proxy's of the same
// name.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "proxy/core/ingress/incoming.h"

namespace rmproxy::core {

std::string extended(std::string trail, const Endpoint& subscriber);
std::size_t hops_in(std::string_view trail);
std::vector<std::string> own_subscribers_in(const Context& context, std::string_view trail);

// Gives `use` the trail of a message that is being published: what its HTTP header says, and the
// trails of the deliveries that its MessageID and its RelatesTo name. `use` may run at once.
void find_trail(Incoming in, std::function<void(Incoming, std::string trail)> use);

}  // namespace rmproxy::core
