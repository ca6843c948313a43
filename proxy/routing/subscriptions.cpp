#include "proxy/routing/subscriptions.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

namespace rmproxy::routing {
namespace {

constexpr std::size_t max_reasons = 20;

struct Verdict {
  enum class Kind { taken, other_type, other_addressee, passed, filtered, failed, not_started };
  Kind kind = Kind::taken;
  std::string detail;  // The conversation's values, or what failed.
};

Verdict judge(const Subscription& subscription, const Publication& publication,
              const IsOpen& is_open) {
  using enum Verdict::Kind;
  const std::string& subscriber = subscription.subscriber;
  if (subscription.type != publication.reading->type) return {other_type};
  if (!publication.addressee.empty() && publication.addressee != subscriber) {
    return {other_addressee};
  }
  if (std::ranges::count(publication.passed, subscriber) != 0) return {passed};
  if (subscription.filter) {
    const Result<bool> passes = subscription.filter->passes(publication);
    if (!passes) return {failed, "its filter fails: " + passes.error().message};
    if (!*passes) return {filtered};
  }
  if (subscription.step == Step::none) return {taken};
  Result<std::string> values = subscription.set->values_in(*publication.reading);
  if (!values) return {failed, values.error().message};
  const bool is_taken = subscription.step == Step::start || is_open(subscriber, *values);
  return {is_taken ? taken : not_started, std::move(*values)};
}

std::string names_of(const std::vector<const Subscription*>& subscriptions) {
  std::string names;
  for (const Subscription* each : subscriptions) {
    names.append(names.empty() ? "" : ", ").append(each->subscriber);
    if (!each->answers) names += " (takes a copy)";
  }
  return names.empty() ? "none" : names;
}

}  // namespace

std::string_view name_of(Step step) {
  constexpr std::array<std::string_view, 4> names = {"", "start", "follow", "end"};
  return names.at(static_cast<std::size_t>(step));
}

std::string Subscription::describe() const {
  std::string text = type;
  if (filter) text += " where " + filter->text();
  return step == Step::none ? text : fmt::format("{}, to {} a conversation", text, name_of(step));
}

std::vector<const Subscription*> Decision::takers() const {
  std::vector<const Subscription*> found;
  for (const Match& match : matches) {
    // A subscriber's subscriptions stand together.
    if (found.empty() || found.back()->subscriber != match.subscription->subscriber) {
      found.push_back(match.subscription);
    }
  }
  return found;
}

std::vector<const Subscription*> Decision::answerers() const {
  std::vector<const Subscription*> found = takers();
  std::erase_if(found, [](const Subscription* each) { return !each->answers; });
  return found;
}

std::string Decision::why_unanswerable() const {
  return fmt::format(
      "a request needs exactly one subscriber that answers, and this one has {}; "
      "its matches: {}",
      answerers().size(), names_of(takers()));
}

void Decision::keep_followers_of(const std::string& values) {
  std::set<std::string_view> served;  // They got it when it was first routed.
  for (const Match& match : matches) {
    if (!match.subscription->is_follower()) served.insert(match.subscription->subscriber);
  }
  const auto is_other = [&](const Match& match) {
    return match.values != values || served.contains(match.subscription->subscriber);
  };
  std::erase_if(matches, is_other);
  std::erase_if(awaited, is_other);
}

Subscriptions::Subscriptions(std::vector<Subscription> subscriptions)
    : subscriptions_(std::move(subscriptions)) {
  const auto equalities_of = [](const Subscription& each) {
    return each.filter ? each.filter->equalities() : std::vector<Equality>{};
  };
  std::map<Equality, std::size_t> uses;
  for (const Subscription& each : subscriptions_) {
    for (const Equality& equality : equalities_of(each)) ++uses[equality];
  }
  for (const Subscription& each : subscriptions_) {
    Index& index = by_type_[each.type];
    const std::vector<Equality> equalities = equalities_of(each);
    const auto rarest =
        std::ranges::min_element(equalities, {}, [&](const Equality& one) { return uses[one]; });
    List& list = rarest == equalities.end()
                     ? index.unindexed
                     : index.by_equality[{rarest->variable, rarest->as_number}][rarest->value];
    list.push_back(&each);
  }
}

Subscriptions::List Subscriptions::candidates_for(const Publication& publication) const {
  const auto index = by_type_.find(publication.reading->type);
  if (index == by_type_.end()) return {};
  List candidates = index->second.unindexed;
  for (const auto& [key, by_value] : index->second.by_equality) {
    const std::optional<std::string_view> value = publication.variable(key.first);
    if (!value) continue;
    const auto found = by_value.find(Equality::normalised(*value, key.second));
    if (found == by_value.end()) continue;
    candidates.insert(candidates.end(), found->second.begin(), found->second.end());
  }
  std::ranges::sort(candidates);
  return candidates;
}

Decision Subscriptions::decide(const Publication& publication, const IsOpen& is_open) const {
  Decision decision;
  std::vector<Match> not_started;
  for (const Subscription* candidate : candidates_for(publication)) {
    Verdict verdict = judge(*candidate, publication, is_open);
    if (verdict.kind == Verdict::Kind::taken) {
      decision.matches.push_back({candidate, std::move(verdict.detail)});
    } else if (verdict.kind == Verdict::Kind::not_started) {
      not_started.push_back({candidate, std::move(verdict.detail)});
    }
  }
  for (Match& follower : not_started) {
    const auto covers_it = [&](const Match& other) {
      return other.values == follower.values ||
             other.subscription->subscriber == follower.subscription->subscriber;
    };
    if (std::ranges::none_of(decision.matches, covers_it) &&
        std::ranges::none_of(decision.awaited, covers_it)) {
      decision.awaited.push_back(std::move(follower));
    }
  }
  return decision;
}

std::string Subscriptions::why_unmatched(const Publication& publication,
                                         const IsOpen& is_open) const {
  const Reading& reading = *publication.reading;
  std::string text = "its type is " + (reading.type.empty() ? "an empty Body" : reading.type);
  for (const auto& [name, value] : reading.properties) {
    text += ", " + (value ? assignment(name, *value)
                          : fmt::format("{} is missing ({})", name, value.error().message));
  }
  std::size_t told = 0;
  for (const bool of_its_type : {true, false}) {
    for (auto each = subscriptions_.begin(); each != subscriptions_.end() && told < max_reasons;
         ++each) {
      if ((each->type == reading.type) != of_its_type) continue;
      const std::string reason = refusal_of(*each, publication, is_open);
      text += fmt::format("; {}: {}", each->subscriber, reason.empty() ? "has its copy" : reason);
      ++told;
    }
  }
  if (told < subscriptions_.size()) {
    text += fmt::format("; \"rmproxy route\" explains {} more", subscriptions_.size() - told);
  }
  return text;
}

std::string refusal_of(const Subscription& subscription, const Publication& publication,
                       const IsOpen& is_open) {
  using enum Verdict::Kind;
  Verdict verdict = judge(subscription, publication, is_open);
  switch (verdict.kind) {
    case taken:
      return {};
    case other_type:
      return "wants the type " + subscription.type;
    case other_addressee:
      return "the message is addressed to " + publication.addressee;
    case passed:
      return "the message has passed through it before";
    case filtered:
      return fmt::format("its filter {} is false", subscription.filter->text());
    case not_started:
      return "has no open conversation with " + verdict.detail;
    case failed:
      break;
  }
  return std::move(verdict.detail);
}

}  // namespace rmproxy::routing
