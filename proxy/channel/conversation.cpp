#include "proxy/channel/conversation.h"

namespace rmproxy::channel {
namespace {

using wss::Ask;

// Some targets renew a context that has expired, and its sequence then goes on.
constexpr Duration kept_after_expiry = std::chrono::hours(24);

}  // namespace

bool Conversation::is_usable(Instant now) const {
  return context_ && context_ != worn_ && now < context_->keys.front().expires_at;
}

wss::ContextKey Conversation::key() const {
  wss::ContextKey key = context_->keys.front();
  if (tries_first_key_ && request_) key.bytes = context_->keys.back().bytes;
  return key;
}

bool Conversation::must_wait(Instant now, const std::function<void()>& resume) {
  if (request_ || is_fresh_) return false;
  context_ = contexts_.named(endpoint_, name_);
  if (context_ && context_->identifier == spurned_) context_ = nullptr;
  if (awaited_) {
    is_fresh_ = true;
    failure_ = awaited_->failure;
    if (!is_usable(now)) context_ = nullptr;
    return false;
  }
  if (is_usable(now) && now < context_->renew_at) return false;

  auto negotiation =
      contexts_.join_negotiation(endpoint_, name_, is_usable(now) ? nullptr : resume);
  leads_ = negotiation == nullptr;
  if (leads_) request_.emplace(context_ ? Ask::renew : Ask::issue, party_.protection, context_);
  if (leads_ || is_usable(now)) return false;
  awaited_ = std::move(negotiation);
  return true;
}

void Conversation::keep(wss::Context context) {
  context_ = std::make_shared<const wss::Context>(std::move(context));
  contexts_.keep(endpoint_, name_, context_, context_->keys.front().expires_at + kept_after_expiry);
}

bool Conversation::on_granted(const soap::Message& response, Instant now) {
  Result<wss::Context> issued = request_->context_issued_in(response.envelope.outline.source, now);
  if (!issued) return on_failed({issued.error().message, true, true}, now);
  keep(std::move(*issued));
  stop_leading({});
  return true;
}

bool Conversation::on_failed(const Contexts::Setback& setback, Instant now) {
  if (setback.is_refusal && context_ && context_->keys.size() > 1 &&
      !std::exchange(tries_first_key_, true))
    return true;
  if (is_usable(now)) {
    wss::Context same = *context_;
    same.renew_at = now + (same.keys.front().expires_at - now) / 2;
    keep(std::move(same));
  } else if (std::exchange(context_, nullptr) && setback.is_refusal) {
    request_.emplace(Ask::issue, party_.protection, nullptr);
    return true;
  }
  failure_ = setback;
  stop_leading(setback);
  return context_ != nullptr;
}

void Conversation::stop_leading(Contexts::Setback failure) {
  request_.reset();
  is_fresh_ = true;
  if (std::exchange(leads_, false)) contexts_.end_negotiation(endpoint_, name_, std::move(failure));
}

// An old context is kept until a new one is granted, which shows that our keys and clock are right.
bool Conversation::remedy(const soap::Fault& fault, bool is_unsigned) {
  const auto says = [&](std::string_view code) {
    return std::ranges::count(fault.subcodes, code, &QName::name) != 0;
  };
  if (!context_ || worn_ || !spurned_.empty() || (is_fresh_ && failure_.cause.empty()))
    return false;
  if (says("RenewNeeded")) {
    worn_ = context_;
  } else if (is_unsigned || says("BadContextToken")) {
    spurned_ = context_->identifier;
  } else {
    return false;
  }
  is_fresh_ = false;
  awaited_ = nullptr;
  return true;
}

void Conversation::cancel() {
  tries_first_key_ = false;
  request_.emplace(Ask::cancel, party_.protection, context_);
  contexts_.drop(endpoint_, name_);
}

}  // namespace rmproxy::channel
