#include "proxy/negotiate/message_account.h"

#include <mutex>
#include <utility>

#include "proxy/negotiate/refusals.h"
#include "proxy/negotiate/restraint.h"

namespace rmproxy::negotiate {
namespace {

class Spnego final : public security::SpnegoHandshake {
 public:
  explicit Spnego(gss::Token first) : token_(std::move(first)) {}

  const std::string& token() const override { return token_.bytes; }

  Result<> answer(std::string_view challenge) override {
    auto next = gss::Initiator::answer(token_.context, challenge, {});
    if (!next) return Error{next.error().cause};
    token_ = std::move(*next);
    return {};
  }

  Result<std::string> unwrap(std::string_view sealed) override {
    return gss::Initiator::unwrap(*token_.context, sealed);
  }

 private:
  gss::Token token_;
};

class MessageAccount final : public security::WindowsAccount {
 public:
  MessageAccount(gss::Identity identity, std::string host, gss::Mechanism mechanism)
      : user_(identity.user), initiator_(std::move(identity), std::move(host), mechanism) {}

  bool has_tickets() const override {
    const std::lock_guard lock(mutex_);
    return !has_stale_tickets_ && std::chrono::system_clock::now() < ready_until_;
  }

  Result<Ticket> ticket() override {
    const Result<gss::Token> token = first_token(gss::Aim::sealing_at_once);
    const Result<std::string> key = token ? gss::Initiator::key_of(*token->context) : token.error();
    if (!key) return key.error();
    return Ticket{token->bytes, *key};
  }

  Result<std::shared_ptr<security::SpnegoHandshake>> open(bool wants_mutual_proof) override {
    Result<gss::Token> token =
        first_token(wants_mutual_proof ? gss::Aim::sealing : gss::Aim::sealing_at_once);
    if (!token) return token.error();
    return {std::make_shared<Spnego>(std::move(*token))};
  }

  void on_accepted() override {
    const std::lock_guard lock(mutex_);
    has_worked_ = true;
    restraint_.on_success();
  }

  // A target may refuse one ticket of a good login, so the first refusal only calls it into doubt.
  std::string on_refused(std::string_view reason, std::string_view clock,
                         bool was_first_token) override {
    const std::lock_guard lock(mutex_);
    // NTLM's first token has nothing of the password.
    const gss::Refusal refusal =
        was_first_token && !uses_kerberos_
            ? gss::Refusal{.cause = fmt::format("the target does not take NTLM ({})", reason)}
            : refusal_by_target(uses_kerberos_, reason, clock);
    if (!std::exchange(has_worked_, false) || !uses_kerberos_)
      restraint_.on_refusal(refusal, std::chrono::steady_clock::now());
    has_stale_tickets_ = true;
    return cause_for(user_, refusal);
  }

 private:
  Result<gss::Token> first_token(gss::Aim aim) {
    const std::lock_guard turn(initiator_mutex_);
    std::unique_lock lock(mutex_);
    if (const gss::Refusal* standing = restraint_.standing(std::chrono::steady_clock::now()))
      return Error{cause_for(user_, *standing)};
    if (std::exchange(has_stale_tickets_, false)) initiator_.forget();
    ready_until_ = initiator_.ready_until();
    lock.unlock();
    auto token = initiator_.open({}, aim);
    lock.lock();
    ready_until_ = initiator_.ready_until();
    if (!token) {
      restraint_.on_refusal(token.error(), std::chrono::steady_clock::now());
      return Error{cause_for(user_, token.error())};
    }
    uses_kerberos_ = token->is_kerberos;
    return std::move(*token);
  }

  const std::string user_;
  std::mutex initiator_mutex_;  // Held while the KDC is asked, so no loop may take it.
  gss::Initiator initiator_;

  mutable std::mutex mutex_;
  Restraint restraint_;
  std::chrono::system_clock::time_point ready_until_;
  bool uses_kerberos_ = true;
  bool has_worked_ = false;
  bool has_stale_tickets_ = false;
};

}  // namespace

std::shared_ptr<security::WindowsAccount> message_account(gss::Identity identity, std::string host,
                                                          gss::Mechanism mechanism) {
  return std::make_shared<MessageAccount>(std::move(identity), std::move(host), mechanism);
}

}  // namespace rmproxy::negotiate
