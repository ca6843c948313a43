#include "proxy/channel/own_token.h"

#include <fmt/core.h>

namespace rmproxy::channel {
namespace {

using TokenKind = policy::TokenUse::Kind;

constexpr const char* turn_name = "windows login";

}  // namespace

bool OwnToken::must_wait(Instant now, const std::function<void()>& resume) {
  const auto awaited = std::exchange(awaited_, nullptr);
  if (awaited && !awaited->failure.cause.empty()) failure_ = awaited->failure;
  if (is(TokenKind::issued) || token_ || failure_ || has_turn_) return false;
  if (is_ready(now)) return false;
  awaited_ = contexts_.join_negotiation(endpoint_, turn_name, resume);
  has_turn_ = awaited_ == nullptr;
  if (has_turn_ && is_ready(now)) end_turn({});  // Another's turn ended just now.
  return awaited_ != nullptr;
}

bool OwnToken::is_ready(Instant now) {
  if (is(TokenKind::kerberos)) return supply_.account->has_tickets();
  if (const auto [need, kept] = supply_.kept->offer(now); kept) token_ = *kept;
  return token_ != nullptr;
}

security::Inquiry::Need OwnToken::need_of_sts(Instant now) {
  if (!is(TokenKind::issued)) return security::Inquiry::Need::nothing;
  const auto [need, kept] = supply_.kept->offer(now);
  token_ = kept ? *kept : nullptr;
  failure_.reset();
  if (!kept) failure_ = {kept.error().message};  // As if the target could not be reached.
  return need;
}

void OwnToken::log_in() {
  if (is(TokenKind::kerberos)) {
    const auto ticket = supply_.account->ticket();
    if (!ticket) return fail({ticket.error().message, true, true});
    token_ = std::make_shared<const wss::Token>(wss::kerberos_token(ticket->request, ticket->key));
    end_turn({});
  } else {
    const auto handshake = supply_.account->open(dialect_ == wss::SpnegoDialect::wcf);
    if (!handshake) return fail({handshake.error().message, true, true});
    legs_.emplace(protection_, dialect_, *handshake);
  }
}

// A target takes each Kerberos token only once.
wss::TokenPtr OwnToken::take() {
  return is(TokenKind::kerberos) ? std::exchange(token_, nullptr) : token_;
}

void OwnToken::on_answered(const Bytes& response, std::string_view clock, Instant now) {
  Result<std::optional<wss::Token>> read = legs_->read(response, now);
  if (!read) return on_failed({read.error().message, true, true}, clock);
  if (!*read) return;
  legs_.reset();
  token_ = std::make_shared<const wss::Token>(std::move(**read));
  may_be_replaced_ = false;
  supply_.dialect = dialect_;
  supply_.account->on_accepted();
  supply_.kept->keep(token_, token_->expires_at - now, now);
  end_turn({});
}

// NTLM shows no password in its first leg, so the other dialect costs no try.
void OwnToken::on_failed(const Contexts::Setback& setback, std::string_view clock) {
  using enum wss::SpnegoDialect;
  if (!setback.is_refusal) return fail(setback);
  if (legs_->is_first() && first_refusal_.empty()) {
    first_refusal_ = setback.cause;
    dialect_ = dialect_ == wcf ? cxf : wcf;
    return legs_.reset();
  }
  const bool says_more = !first_refusal_.empty() && first_refusal_ != setback.cause;
  const std::string reason = (says_more ? first_refusal_ + "; and then " : "") + setback.cause;
  fail({supply_.account->on_refused(reason, clock, legs_->is_first()), true, true});
}

void OwnToken::on_accepted() {
  if (is(TokenKind::kerberos)) return supply_.account->on_accepted();
  supply_.kept->on_accepted(token_);
}

std::optional<std::string> OwnToken::on_refused(const std::string& reason, std::string_view clock,
                                                Instant now) {
  const wss::TokenPtr refused = std::exchange(token_, nullptr);
  if (is(TokenKind::kerberos)) return supply_.account->on_refused(reason, clock, true);
  if (std::exchange(may_be_replaced_, false) && supply_.kept->on_refused(refused, now))
    return std::nullopt;
  return fmt::format("{}{}the target refused our {}: {}", clock, clock.empty() ? "" : "; ",
                     name_of(*protection_.token), reason);
}

void OwnToken::fail(Contexts::Setback setback) {
  token_ = nullptr;
  legs_.reset();
  failure_ = setback;
  end_turn(std::move(setback));
}

void OwnToken::end_turn(Contexts::Setback failure) {
  if (std::exchange(has_turn_, false))
    contexts_.end_negotiation(endpoint_, turn_name, std::move(failure));
}

}  // namespace rmproxy::channel
