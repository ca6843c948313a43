#include "proxy/core/pubsub/message_box.h"

#include <fmt/core.h>

#include <algorithm>

#include "proxy/core/deliveries/correlation.h"
#include "proxy/core/pubsub/trail.h"
#include "proxy/core/runtime/callers.h"
#include "proxy/core/runtime/passed_headers.h"

namespace rmproxy::core {
namespace {

using routing::Decision;
using routing::Match;
using routing::Publication;
using routing::Subscription;

std::string label_of(const Subscription& subscription) {
  return subscription.subscriber + ' ' + subscription.describe();
}

// For one that has waited on disk. Its properties are found anew, as the aliases may have changed.
std::shared_ptr<const routing::Reading> read_stored(const Runtime& runtime,
                                                    const Delivery& delivery) {
  const soap::Payload payload = payload_of(*delivery.message());
  const auto scanned = soap::read_again(payload, runtime.settings.limits.message);
  const auto& properties = delivery.endpoint().settings().properties;
  const routing::Properties none;
  return (properties ? *properties : none).read(scanned ? scanned->body_element : QName{}, payload);
}

Endpoint& subscriber_of(Runtime& runtime, const Subscription& subscription) {
  return runtime.endpoint(runtime.settings.aliases.stored(subscription.subscriber));
}

// What a copy has in common with the delivery that was published.
store::Origin origin_of_copy(const store::Origin& published) {
  return {.message = published.message,
          .caller = published.caller,
          .accepted_at = published.accepted_at,
          .size = published.size,
          .caller_message_id = published.caller_message_id,
          .caller_format = published.caller_format,
          .caller_addressing = published.caller_addressing,
          .trail = published.trail,
          .shared = true};
}

}  // namespace

MessageBox::MessageBox(Runtime& runtime, Deliveries& deliveries, Settlement& settlement,
                       Lanes& lanes)
    : runtime_(runtime),
      deliveries_(deliveries),
      settlement_(settlement),
      lanes_(lanes),
      conversations_(std::make_shared<Conversations>(runtime)),
      followers_(std::make_shared<Followers>(runtime, deliveries, settlement)) {}

const routing::Subscriptions& MessageBox::subscriptions() const {
  static const routing::Subscriptions none({});
  return runtime_.settings.subscriptions ? *runtime_.settings.subscriptions : none;
}

std::uint64_t MessageBox::times_matched(const Subscription& subscription) const {
  const auto found = times_matched_.find(label_of(subscription));
  return found == times_matched_.end() ? 0 : found->second;
}

routing::IsOpen MessageBox::is_open() const {
  return [this](const std::string& subscriber, const std::string& values) {
    return conversations_->is_open({runtime_.settings.aliases.stored(subscriber), values});
  };
}

Publication MessageBox::publication_of(Delivery& delivery) const {
  const store::Message& message = *delivery.message();
  Publication publication{.reading = std::exchange(delivery.reading, nullptr),
                          .action = message.action,
                          .source = delivery.endpoint().shown_name,
                          .caller = std::string(identity_of(delivery.origin.caller)),
                          .addressee = delivery.endpoint().settings().deliver_to,
                          .passed = own_subscribers_in(runtime_, delivery.origin.trail)};
  if (!publication.reading) publication.reading = read_stored(runtime_, delivery);
  if (publication.addressee.empty()) {
    // A caller may still use a subscriber's first name.
    const Aliases& aliases = runtime_.settings.aliases;
    publication.addressee =
        aliases.shown(aliases.stored(find_header(message.http_headers, addressee_header)));
  }
  return publication;
}

void MessageBox::restore(const DeliveryPtr& follower) {
  if (follower->message()) {
    route(follower);
  } else {
    settlement_.give_up(*follower, "its stored body is damaged");
  }
}

bool MessageBox::route(const DeliveryPtr& delivery) {
  return !being_cleared_.contains(delivery->id()) && route(delivery, publication_of(*delivery), {});
}

bool MessageBox::route(const DeliveryPtr& delivery, const Publication& publication,
                       const Clearance& clearance) {
  Decision decision = subscriptions().decide(publication, is_open());
  // A copy that was made for one conversation; everyone else has had theirs.
  if (!delivery->origin.correlation.empty()) {
    decision.keep_followers_of(delivery->origin.correlation);
  }

  if (const std::string obstacle = obstacle_to(*delivery, decision); !obstacle.empty()) {
    settlement_.give_up(*delivery, obstacle);
  } else if (delivery->is_request()) {
    return route_request(delivery, publication, decision, clearance);
  } else if (decision.matches.empty() && decision.awaited.empty()) {
    followers_->keep_unrouted(*delivery, "no subscription takes it",
                              subscriptions().why_unmatched(publication, is_open()));
  } else if (decision.matches.empty() && decision.awaited.size() == 1) {
    hold(delivery, publication, decision.awaited.front());
  } else {
    share_out(delivery, publication, decision, {});
  }
  return true;
}

std::string MessageBox::obstacle_to(const Delivery& delivery, const Decision& decision) const {
  const Limits& limits = runtime_.settings.limits;
  if (hops_in(delivery.origin.trail) >= limits.max_hops) {
    return fmt::format("it has reached limits.max_hops, which is {}; its trail is {}",
                       limits.max_hops, delivery.origin.trail);
  }
  const auto opens_one = [&](const Match& match) {
    return match.subscription->step == routing::Step::start &&
           !conversations_->is_open(
               {subscriber_of(runtime_, *match.subscription).name(), match.values});
  };
  if (conversations_->all().size() >= limits.max_conversations &&
      std::ranges::any_of(decision.matches, opens_one)) {
    return fmt::format("it would start a conversation, and limits.max_conversations is {}",
                       limits.max_conversations);
  }
  return {};
}

bool MessageBox::route_request(const DeliveryPtr& request, const Publication& publication,
                               const Decision& decision, const Clearance& clearance) {
  const std::vector<const Subscription*> answerers = decision.answerers();
  if (answerers.empty() && !decision.awaited.empty()) {
    hold(request, publication, decision.awaited.front());
    return true;
  }
  if (answerers.size() != 1) {
    settlement_.give_up(*request, decision.why_unanswerable());
    return true;
  }
  // In a conversation the values repeat, so there they cannot tell one reply from another.
  const Subscription& answerer = *answerers.front();
  if (!answerer.set || answerer.step != routing::Step::none ||
      !answerer.set->applies_to(*publication.reading)) {
    share_out(request, publication, decision, {});
    return true;
  }

  const Result<std::string> values = answerer.set->values_in(*publication.reading);
  if (!values) {
    settlement_.give_up(*request, values.error().message);
    return true;
  }
  std::string key = correlation_key(subscriber_of(runtime_, answerer), *values);
  if (key != clearance.key) {
    clear_first(request, publication, key);
    return false;
  }
  if (const std::string problem = conflict_over(*values, clearance.holder); !problem.empty()) {
    settlement_.give_up(*request, problem);
  } else {
    share_out(request, publication, decision, std::move(key));
  }
  return true;
}

void MessageBox::clear_first(const DeliveryPtr& request, const Publication& publication,
                             const std::string& key) {
  being_cleared_.insert(request->id());
  deliveries_.look_up({}, key, [this, request, publication, key](const Earlier& earlier) {
    being_cleared_.erase(request->id());
    if (!is_concluded(request->state())) route(request, publication, {key, earlier.correlated});
  });
}

void MessageBox::share_out(const DeliveryPtr& delivery, const Publication& publication,
                           const Decision& decision, std::string correlation) {
  Endpoint& publisher = delivery->endpoint();
  std::vector<const Subscription*> takers = decision.takers();
  if (delivery->is_request()) std::ranges::stable_partition(takers, &Subscription::answers);

  std::vector<DeliveryPtr> shares{delivery};
  while (shares.size() < takers.size() + decision.awaited.size()) {
    shares.push_back(deliveries_.copy(*delivery, origin_of_copy(delivery->origin)));
    delivery->origin.shared = true;
  }
  // Neither a copy nor a step of a conversation can be taken back.
  if (shares.size() > 1 || !decision.matches.front().values.empty()) {
    delivery->origin.withdrawable = false;
  }
  auto share = shares.begin();
  for (const Subscription* taker : takers) {
    Delivery& own = **share++;
    Endpoint& subscriber = subscriber_of(runtime_, *taker);
    own.origin.source = publisher.name();
    own.origin.trail = extended(std::move(own.origin.trail), subscriber);
    own.progress.kept = true;  // Its trail is needed should the message come back.
    own.progress.cause.clear();
    deliveries_.transfer(own, subscriber, std::exchange(correlation, {}));
    lanes_.lane_for(own).append(own);
    ++subscriber.totals.accepted;
    ++subscriber.totals.routed;
  }
  for (const Match& awaited : decision.awaited) {
    const DeliveryPtr& follower = *share++;
    deliveries_.transfer(*follower, publisher, awaited.values);
    hold(follower, publication, awaited);
  }
  advance_conversations(decision);
}

void MessageBox::hold(const DeliveryPtr& follower, const Publication& publication,
                      const Match& awaited) {
  const Endpoint& subscriber = subscriber_of(runtime_, *awaited.subscription);
  followers_->hold({follower, publication}, awaited.values, subscriber.settings().follower_wait);
}

void MessageBox::advance_conversations(const Decision& decision) {
  for (const auto& [subscription, values] : decision.matches) {
    ++times_matched_[label_of(*subscription)];
    if (subscription->step == routing::Step::end) {
      conversations_->end({subscriber_of(runtime_, *subscription).name(), values});
    } else if (subscription->step != routing::Step::none) {
      conversations_->extend({subscriber_of(runtime_, *subscription).name(), values});
    }
  }
  for (const auto& [subscription, values] : decision.matches) {
    if (subscription->step != routing::Step::start) continue;
    for (const auto& [follower, publication] : followers_->release(values)) {
      route(follower, publication, {});
    }
  }
}

void MessageBox::forget(const Endpoint& endpoint) {
  conversations_->forget(endpoint);
  followers_->forget(endpoint);
}

}  // namespace rmproxy::core
