#include "proxy/core/routing_view.h"

#include "proxy/core/pubsub/message_box.h"

namespace rmproxy::core {

RoutingView view_routing(const Context& context, const std::string& after, std::size_t limit) {
  const auto& open = context.box->conversations().all();
  RoutingView view{.open_conversations = open.size()};
  for (const routing::Subscription& each : context.box->subscriptions().all()) {
    view.subscriptions.push_back({.subscriber = each.subscriber,
                                  .type = each.type,
                                  .filter = each.filter ? each.filter->text() : std::string(),
                                  .step = routing::name_of(each.step),
                                  .matched = context.box->times_matched(each)});
  }

  const std::size_t space = after.find(' ');  // An endpoint's name has none.
  auto entry = open.upper_bound({after.substr(0, space), after.substr(space + 1)});
  for (; entry != open.end() && view.conversations.size() < limit; ++entry) {
    view.conversations.push_back(entry->second);
  }
  if (entry != open.end()) {
    view.next = view.conversations.back().endpoint + ' ' + view.conversations.back().correlation;
  }
  for (store::Conversation& each : view.conversations) {
    each.endpoint = context.settings.aliases.shown(each.endpoint);
  }
  return view;
}

}  // namespace rmproxy::core
