// What an operator sees of the message box.
#pragma once

#include <string>
#include <vector>

#include "proxy/core/runtime/runtime.h"

namespace rmproxy::core {

struct SubscriptionView {
  std::string subscriber;
  std::string type;
  std::string filter;
  std::string_view step;  // Empty if it takes no part in conversations.
  std::uint64_t matched = 0;
};

struct RoutingView {
  std::vector<SubscriptionView> subscriptions;
  std::size_t open_conversations = 0;
  std::vector<store::Conversation> conversations;  // One page, by subscriber and values.
  std::string next;                                // The `after` of the next page, if there is one.
};

RoutingView view_routing(const Context& context, const std::string& after, std::size_t limit);

}  // namespace rmproxy::core
