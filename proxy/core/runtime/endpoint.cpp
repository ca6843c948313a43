#include "proxy/core/runtime/endpoint.h"

#include <algorithm>
#include <utility>

#include "base/log.h"

namespace rmproxy::core {
namespace {

constexpr std::size_t max_answered_actions = 1024;
constexpr std::size_t max_action_size = 1024;

// A reliable target needs an Action. This one is the default of most stacks.
std::string action_from_body(const QName& element) {
  if (element.name.empty()) return {};
  if (element.ns.empty()) return "urn:" + element.name;
  return element.ns + (element.ns.ends_with('/') ? "" : "/") + element.name;
}

}  // namespace

void Latencies::add(Duration latency) {
  ++counts[std::ranges::lower_bound(bounds_ms, latency.count()) - bounds_ms.begin()];
  sum += latency;
}

Endpoint::Endpoint(std::string name, std::string via)
    : shown_name(name),
      name_(std::move(name)),
      via_(std::move(via)),
      settings_(std::make_shared<EndpointSettings>()) {}

void Endpoint::configure(std::shared_ptr<const EndpointSettings> settings) {
  configured_ = settings != nullptr;
  if (!configured_) return;
  settings_ = std::move(settings);
  agreed.reset();
  by_element_.clear();
  by_action_.clear();
  has_two_way_operation_ = false;
  for (const Operation& operation : settings_->operations) {
    by_element_.emplace(operation.input.name, &operation);
    by_action_.emplace(operation.input_action, &operation);
    has_two_way_operation_ = has_two_way_operation_ || !operation.one_way;
  }
}

// Operations may share an action or a Body element, so one that fits both comes first.
const Operation* Endpoint::operation_for(const soap::Message& request) const {
  const Operation* by_element = nullptr;
  const auto [first, last] = by_element_.equal_range(request.body_element.name);
  for (auto entry = first; entry != last; ++entry) {
    const Operation* operation = entry->second;
    if (operation->input.ns != request.body_element.ns) continue;
    if (request.action == operation->input_action || request.action == operation->soap_action) {
      return operation;
    }
    if (by_element == nullptr) by_element = operation;
  }
  return by_element != nullptr ? by_element : operation_for(request.action);
}

const Operation* Endpoint::operation_for(std::string_view input_action) const {
  const auto found = by_action_.find(input_action);
  return found == by_action_.end() || input_action.empty() ? nullptr : found->second;
}

bool Endpoint::hears_from_target() const {
  if (settings_->listener) return true;
  if (settings_->exchange) return *settings_->exchange == Exchange::request_reply;
  return settings_->operations.empty() || has_two_way_operation_;
}

bool Endpoint::replies_later() const {
  return policy().reply_address.kind != ReturnAddress::Kind::anonymous ||
         settings_->correlate != nullptr;
}

bool Endpoint::allows_callback(std::string_view address) const {
  const Result<Url> url = Url::parse(address);
  return url && std::ranges::any_of(settings_->allow_callbacks,
                                    [&](const Url& allowed) { return allowed.covers(*url); });
}

void Endpoint::note_reply_to(const std::string& action) {
  if (answered_actions_.size() < max_answered_actions && action.size() <= max_action_size) {
    answered_actions_.insert(action);
  }
}

bool Endpoint::is_known_to_reply(const std::string& action) const {
  const Operation* operation = operation_for(action);
  return operation != nullptr ? !operation->one_way : answered_actions_.contains(action);
}

std::uint64_t Endpoint::backlog() const {
  using store::State;
  return count(State::queued) + count(State::sending) + count(State::unacknowledged) +
         count(State::held);
}

void Endpoint::note_taken(Instant sent_at) {
  last_taken = std::max(last_taken, sent_at);
  next_trial_at = {};
}

void Endpoint::note_error(Instant now, std::string_view sequence, std::string cause) {
  log::write(log::Level::warning, {.endpoint = name_, .sequence = sequence}, cause);
  failing = true;
  last_error = std::move(cause);
  last_error_at = now;
}

bool Endpoint::may_be_request(const Operation* operation) const {
  const std::optional<Exchange>& exchange = settings_->exchange;
  return exchange ? *exchange == Exchange::request_reply
                  : operation == nullptr || !operation->one_way;
}

std::string Endpoint::action_to_store(const Operation* operation,
                                      const soap::Message& message) const {
  if (operation != nullptr) return operation->input_action;
  const bool needs_one =
      settings_->send == Send::reliable || settings_->publishes || replies_later();
  return message.action.empty() && needs_one ? action_from_body(message.body_element)
                                             : message.action;
}

}  // namespace rmproxy::core
