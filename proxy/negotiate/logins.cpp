#include "proxy/negotiate/logins.h"

#include <deque>
#include <utility>
#include <vector>

#include "proxy/negotiate/challenge.h"
#include "proxy/negotiate/handshake.h"
#include "proxy/negotiate/refusals.h"
#include "proxy/negotiate/restraint.h"
#include "proxy/net/clock.h"
#include "proxy/net/tie.h"

namespace rmproxy::negotiate {

struct Account {
  struct Line {
    std::shared_ptr<net::Tie> tie;  // Of one connection.
    bool is_logged_in = false;
  };

  Line take_line() {
    while (!lines.empty()) {
      Line line = std::move(lines.back());
      lines.pop_back();
      if (line.tie->has_idle()) return line;
    }
    return {net::Tie::make()};
  }

  std::optional<security::Scheme> scheme;     // Unset until the target asks for one.
  std::shared_ptr<gss::Initiator> initiator;  // Only for whoever is first in `token_queue`.
  std::optional<std::string> binding;
  std::vector<Line> lines;
  Restraint restraint;
  bool was_asked = false;  // Without credentials, for the logins that it takes.
  bool has_worked = false;
  bool uses_kerberos = false;  // So the KDC judges the password, and not the target.
  bool is_on_trial = false;
  bool has_stale_tickets = false;
  std::vector<std::function<void()>> after_trial;
  std::deque<std::function<void()>> token_queue;
};

namespace {

using Step = Handshake::Step;
using SteadyClock = std::chrono::steady_clock;

// One request, from its first leg to its answer.
class Attempt : public std::enable_shared_from_this<Attempt> {
 public:
  Attempt(net::Loop& loop, net::Client& client, std::shared_ptr<Account> account, Errand errand)
      : loop_(loop), client_(client), account_(std::move(account)), errand_(std::move(errand)) {}

  void start() {
    if (!account_->scheme) return must_ask_first() ? ask_first() : await_challenge();
    if (!account_->initiator) {
      const security::Login& login = *errand_.login;
      account_->initiator = std::make_shared<gss::Initiator>(
          gss::Identity{login.credentials.user, login.credentials.password, login.keytab,
                        login.service_principal},
          errand_.request.url->host,
          account_->scheme == security::Scheme::negotiate ? gss::Mechanism::spnego
                                                          : gss::Mechanism::ntlm);
    }
    timeout_ = errand_.request.timeout;
    line_ = account_->take_line();
    handshake_ = std::make_unique<Handshake>(std::move(errand_.request), *account_->scheme,
                                             account_->binding, errand_.login->demands_proof);
    take(handshake_->begin(line_.is_logged_in));
  }

 private:
  bool must_ask_first() const {
    return !account_->was_asked && errand_.login->scheme == security::Scheme::basic;
  }

  // Basic would show the password to a target that only wants a Windows login.
  void ask_first() {
    constexpr Duration patience{5000};
    const http::Request& request = errand_.request;
    client_.send(
        {.method = "GET",
         .url = request.url,
         .transport = request.transport,
         .timeout = std::min(request.timeout, patience)},
        [self = shared_from_this()](http::Exchanged exchanged) {
          self->loop_.post([self, exchanged = std::move(exchanged)] { self->on_asked(exchanged); });
        });
  }

  void on_asked(const http::Exchanged& exchanged) {
    if (!errand_.is_wanted()) return;
    if (!exchanged && exchanged.error().kind == http::Failure::Kind::not_sent)
      return finish(exchanged);
    if (!account_->scheme) account_->scheme = scheme_asked_by(exchanged);
    // A gateway's failure says nothing of the target behind it.
    if (!exchanged || exchanged->status < 502) account_->was_asked = true;
    account_->scheme ? start() : await_challenge();
  }

  void await_challenge() {
    client_.send_holding(errand_.request,
                         [self = shared_from_this()](http::Exchanged exchanged, net::Held held) {
                           const std::optional<security::Scheme> asked = scheme_asked_by(exchanged);
                           if (!asked)
                             return self->errand_.done(std::move(exchanged), std::move(held), {});
                           self->loop_.post([self, asked] {
                             if (!self->account_->scheme) self->account_->scheme = asked;
                             self->start();
                           });
                         });
  }

  void take(Step step) {
    if (!errand_.is_wanted()) return end_trial();
    if (step == Step::give_up) return give_up();
    if (std::chrono::floor<Duration>(SteadyClock::now() - began_) > timeout_) {
      return finish(http::Failure{.cause = "the Windows login did not finish in time"});
    }
    step == Step::send ? send_leg() : queue_for_token(step);
  }

  void send_leg() {
    http::Request leg = handshake_->leg();
    leg.headers.push_back({std::string(http::tie_header), line_.tie->name()});
    client_.send_holding(std::move(leg),
                         [self = shared_from_this()](http::Exchanged exchanged, net::Held held) {
                           self->loop_.dispatch(std::bind_front(&Attempt::on_exchanged, self),
                                                std::move(exchanged), std::move(held));
                         });
  }

  void on_exchanged(http::Exchanged exchanged, net::Held held) {
    const auto [number, binding] = line_.tie->last_connection();
    if (exchanged) account_->binding = binding;
    const Step step = handshake_->on_exchanged(exchanged, {number, binding}, net::calendar_time());
    if (step == Step::verify) return verify(std::move(exchanged), std::move(held));
    step == Step::finish ? conclude(std::move(exchanged), std::move(held)) : take(step);
  }

  // It needs no KDC, and so no place in the queue.
  void verify(http::Exchanged exchanged, net::Held held) {
    loop_.offload([self = shared_from_this(), exchanged = std::move(exchanged),
                   held = std::move(held)]() mutable {
      Handshake& handshake = *self->handshake_;
      handshake.on_verified(
          gss::Initiator::answer(handshake.context(), handshake.challenge(), handshake.binding()),
          exchanged);
      self->loop_.dispatch(std::bind_front(&Attempt::conclude, self), std::move(exchanged),
                           std::move(held));
    });
  }

  void conclude(http::Exchanged exchanged, net::Held held) {
    if (handshake_->has_logged_in()) {
      account_->has_worked = true;
      account_->restraint.on_success();
    }
    if (exchanged) account_->lines.push_back({line_.tie, handshake_->stays_logged_in()});
    finish(std::move(exchanged), std::move(held));
  }

  void queue_for_token(Step step) {
    Account& account = *account_;
    if (step == Step::open) had_worked_ = account.has_worked;
    if (step == Step::open && !had_worked_ && !account.uses_kerberos && !is_trial_) {
      if (account.is_on_trial) {
        account.after_trial.emplace_back([self = shared_from_this()] { self->take(Step::open); });
        return;
      }
      account.is_on_trial = is_trial_ = true;
    }
    account.token_queue.emplace_back([self = shared_from_this(), step] { self->make_token(step); });
    if (account.token_queue.size() == 1) loop_.post(account.token_queue.front());
  }

  void leave_token_queue() {
    account_->token_queue.pop_front();
    if (!account_->token_queue.empty()) loop_.post(account_->token_queue.front());
  }

  void make_token(Step step) {
    if (account_->token_queue.empty()) return;  // The logins have ended.
    if (const gss::Refusal* standing = account_->restraint.standing(SteadyClock::now())) {
      leave_token_queue();
      return refuse(*standing);
    }
    const bool forgets = std::exchange(account_->has_stale_tickets, false);
    loop_.offload([self = shared_from_this(), initiator = account_->initiator, step, forgets] {
      const Handshake& handshake = *self->handshake_;
      if (forgets) initiator->forget();
      auto token = step == Step::open
                       ? initiator->open(handshake.binding())
                       : gss::Initiator::answer(handshake.context(), handshake.challenge(),
                                                handshake.binding());
      self->loop_.post([self, step, token = std::move(token)] { self->on_token(step, token); });
    });
  }

  void on_token(Step step, const Result<gss::Token, gss::Refusal>& token) {
    if (account_->token_queue.empty()) return;
    if (token) account_->uses_kerberos = token->is_kerberos;
    if (token && token->is_kerberos) end_trial();
    if (!token && step == Step::open) had_worked_ = false;
    take(handshake_->on_token(token));
    leave_token_queue();
  }

  // A target may refuse one request to a good login, so the first refusal only calls it into doubt.
  void give_up() {
    account_->has_worked = false;
    if (!had_worked_) {
      account_->restraint.on_refusal(handshake_->refusal(), SteadyClock::now());
      account_->has_stale_tickets = true;
    }
    refuse(handshake_->refusal());
  }

  void refuse(const gss::Refusal& refusal) {
    finish(http::ReceivedResponse{401,
                                  {{"Content-Type", "text/plain; charset=utf-8"}},
                                  Bytes(std::string("not delivered: the proxy cannot log in to the "
                                                    "target; its status page says why\n"))},
           {}, cause_for(errand_.login->credentials.user, refusal));
  }

  void finish(http::Exchanged exchanged, net::Held held = {}, std::string refusal = {}) {
    end_trial();
    loop_.post([self = shared_from_this(), exchanged = std::move(exchanged), held = std::move(held),
                refusal = std::move(refusal)]() mutable {
      self->errand_.done(std::move(exchanged), std::move(held), std::move(refusal));
    });
  }

  void end_trial() {
    if (!std::exchange(is_trial_, false)) return;
    account_->is_on_trial = false;
    for (auto& resume : std::exchange(account_->after_trial, {})) loop_.post(std::move(resume));
  }

  net::Loop& loop_;
  net::Client& client_;
  std::shared_ptr<Account> account_;
  Errand errand_;
  SteadyClock::time_point began_ = SteadyClock::now();
  Duration timeout_{0};
  Account::Line line_;
  std::unique_ptr<Handshake> handshake_;
  bool had_worked_ = false;  // The account, when this handshake began.
  bool is_trial_ = false;
};

}  // namespace

Logins::~Logins() {
  for (const auto& [login, account] : accounts_) {
    account->after_trial.clear();
    account->token_queue.clear();
  }
}

void Logins::send(Errand errand) {
  std::shared_ptr<Account> account = account_of(errand.login);
  std::make_shared<Attempt>(loop_, client_, std::move(account), std::move(errand))->start();
}

// A reload makes new Logins, and so starts afresh.
std::shared_ptr<Account> Logins::account_of(const std::shared_ptr<const security::Login>& login) {
  if (const auto known = accounts_.find(login); known != accounts_.end()) return known->second;
  std::erase_if(accounts_, [](const auto& entry) { return entry.first.expired(); });
  auto account = std::make_shared<Account>();
  if (login->is_windows()) account->scheme = login->scheme;
  return accounts_[login] = account;
}

}  // namespace rmproxy::negotiate
