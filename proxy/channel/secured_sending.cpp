#include "proxy/channel/secured_sending.h"

#include "base/blackout.h"
#include "proxy/channel/assertions.h"
#include "proxy/channel/classification.h"
#include "proxy/channel/rendering.h"
#include "proxy/channel/secured_body.h"
#include "proxy/channel/trust_request.h"
#include "proxy/core/runtime/callers.h"
#include "proxy/core/runtime/cookies.h"
#include "proxy/core/runtime/passed_headers.h"
#include "proxy/security/dates.h"

namespace rmproxy::channel {
namespace {

using Kind = core::Outcome::Kind;
using wss::Ask;

constexpr Duration cancel_timeout{5000};

template <typename Body>
bool is_a(const core::Outgoing& outgoing) {
  return std::holds_alternative<Body>(outgoing.content.body);
}

const soap::Fault* fault_in(const core::Answer& answer) {
  return answer.decoded && answer.decoded->message.fault ? &*answer.decoded->message.fault
                                                         : nullptr;
}

bool refuses_security(const core::Answer& answer, policy::Generation generation) {
  const soap::Fault* fault = fault_in(answer);
  // One that is numbered as a reply comes from the application.
  return fault != nullptr && !answer.decoded->content.sequence &&
         is_security_refusal(*fault, generation);
}

core::Answer lost(const std::string& cause) {
  return classify({.failure = http::Failure{http::Failure::Kind::unanswered, cause}}, {}, {}, {});
}

}  // namespace

std::unique_ptr<SecuredSending> SecuredSending::of(Channel& channel,
                                                   core::Transmission& transmission,
                                                   bool is_for_target) {
  const core::EndpointSettings& endpoint = *transmission.endpoint;
  const auto& party = is_for_target ? endpoint.security : endpoint.caller_security;
  if (!party || transmission.message.kind == core::Outgoing::Kind::probe) return nullptr;
  return std::make_unique<SecuredSending>(
      channel, transmission,
      wss::Exchange{.party = party,
                    .role = is_for_target ? wss::Role::initiator : wss::Role::recipient,
                    .partner = party->partner});
}

SecuredSending::SecuredSending(Channel& channel, core::Transmission& transmission,
                               wss::Exchange blank)
    : channel_(channel), transmission_(transmission), blank_(std::move(blank)) {
  if (blank_.role != wss::Role::initiator) return;
  const wss::Party& party = *blank_.party;
  const policy::Protection& protection = party.protection;
  const std::string& endpoint = transmission.endpoint->name;
  if (protection.bootstrap)
    conversation_.emplace(channel.contexts, endpoint, transmission.message.context, party);
  if (party.tokens && (party.tokens->account || party.tokens->sts)) {
    own_token_.emplace(channel.contexts, endpoint,
                       protection.token ? protection : *protection.bootstrap, *party.tokens);
  }
}

bool SecuredSending::needs_own_token() const {
  return own_token_ && blank_.party->protection.token.has_value() != is_bootstrap();
}

bool SecuredSending::must_wait(Instant now, const std::function<void()>& resume) {
  if (conversation_ && (conversation_->must_wait(now, resume) ||
                        (heeds_posted_refusal() && conversation_->must_wait(now, resume)))) {
    return true;
  }
  return needs_own_token() && own_token_->must_wait(now, resume);
}

// One that came after its own transmission had ended.
bool SecuredSending::heeds_posted_refusal() {
  if (blank_.party->answers_at.empty() || is_negotiating() || !conversation_->context())
    return false;
  const auto fault = channel_.posted.take_refusal(conversation_->context()->identifier);
  return fault && conversation_->remedy(*fault, true);
}

security::Inquiry::Need SecuredSending::need_of_sts(Instant now) {
  return needs_own_token() ? own_token_->need_of_sts(now) : security::Inquiry::Need::nothing;
}

const wss::OperationCoverage& SecuredSending::coverage() const {
  const core::MessagePtr& message = transmission_.message.message;
  return blank_.party->coverage_of(message ? std::string_view(message->action) : "");
}

const core::Outgoing& SecuredSending::next_message() {
  core::Outgoing& own = transmission_.message;
  const wss::Party& party = *blank_.party;
  expectation_.reset();
  if (is_in_legs()) return ask(own_token_->legs()->action(), own_token_->legs()->body());
  if (!is_negotiating()) {
    auto* create = std::get_if<rm::CreateSequence>(&own.content.body);
    if (create != nullptr && conversation_ && conversation_->context()) {
      create->token_reference =
          wss::reference_to(conversation_->context()->identifier, {}, party.protection.generation);
      create->uses_str = party.sends_uses_sequence_str;
    }
    if (conversation_ && conversation_->context() && !party.answers_at.empty() &&
        !own.message_id.empty()) {
      channel_.posted.note_sent(own.message_id, conversation_->context()->identifier);
    }
    return own;
  }
  const wss::TokenRequest& request = *conversation_->request();
  return ask(wss::request_action(request.ask(), party.protection.generation), request.body());
}

const core::Outgoing& SecuredSending::ask(std::string action, std::string_view body) {
  const core::Outgoing& own = transmission_.message;
  const std::string& answers_at = blank_.party->answers_at;
  token_request_ = trust_request(own.dialect, std::move(action), body, answers_at);
  if (!answers_at.empty()) expectation_.emplace(channel_.posted, token_request_.message_id);
  token_request_.headers =
      own.headers.value_or(own.message ? core::sequence_headers(own.message->http_headers) : "");
  token_request_.cookies = own.cookies;
  return token_request_;
}

// A callback is protected with what its receiver's own requests were.
void SecuredSending::address_caller() {
  const std::string& endpoint = transmission_.endpoint->name;
  const std::string& name = transmission_.message.context;
  const std::string_view caller = core::proven_name_of(transmission_.caller);
  wss::ContextPtr context;
  if (!name.empty()) {
    context = channel_.contexts.named(endpoint, name);
  } else if (!caller.empty()) {
    context = channel_.contexts.last_used_by(endpoint, caller);
  }
  if (!context) return;
  exchange_.partner = wss::Certificate::from_der(context->certificate);
  if (!context->keys.empty()) exchange_.context = context;
}

bool SecuredSending::protect(http::Request& request, bool as_mtom, Instant now) {
  exchange_ = blank_;
  doubt_.clear();
  clock_complaint_.clear();
  if (is_in_legs()) return true;
  if (blank_.role == wss::Role::recipient) address_caller();
  if (conversation_) {
    exchange_.context = conversation_->context();
    exchange_.is_bootstrap = is_bootstrap();
    if (is_negotiating() && !exchange_.is_bootstrap) request.timeout = cancel_timeout;
    if (!is_negotiating() && !exchange_.context) {
      verdict_ = without_context();
      return false;
    }
  }
  if (exchange_.context)
    exchange_.context_key = conversation_ ? conversation_->key() : exchange_.context->keys.front();
  if (exchange_.protection().token && !take_token(now)) return false;
  const bool is_reply = blank_.role == wss::Role::recipient;
  const auto done = protect_body(exchange_, request.headers, request.body,
                                 is_reply ? coverage().response : coverage().request, as_mtom, now);
  return done || fail(done.error());
}

bool SecuredSending::take_token(Instant now) {
  if (own_token_) return (exchange_.token = own_token_->take()) != nullptr;
  auto assertion = assertion_for(is_negotiating() ? nullptr : transmission_.message.message.get(),
                                 *blank_.party->tokens, now);
  if (!assertion) return fail(assertion.error());
  exchange_.token = std::move(*assertion);
  return true;
}

bool SecuredSending::fail(const wss::Unprotectable& reason) {
  if (!verdict_) {
    verdict_ = not_sent(reason.is_for_good ? Kind::bad_message : Kind::denied,
                        "cannot protect it: " + reason.cause);
  }
  return false;
}

bool SecuredSending::is_receipt(const http::ReceivedResponse& response) const {
  return expectation_ && response.status / 100 == 2 && response.body.empty();
}

void SecuredSending::await_post(const http::Headers& receipt, PostedAnswers::Take take) {
  expectation_->await([receipt, take = std::move(take)](http::ReceivedResponse answer) {
    for (const http::Header& header : receipt) {
      if (http::is_one_of(header.name, {"Date", "Set-Cookie"})) answer.headers.push_back(header);
    }
    take(std::move(answer));
  });
}

http::Failure SecuredSending::unposted() const {
  return {http::Failure::Kind::timed_out,
          fmt::format("it took our request, but posted no answer to {}; check that it can reach "
                      "that address, and our login",
                      blank_.party->answers_at)};
}

void SecuredSending::verify(http::ReceivedResponse& response, const soap::Limits& limits,
                            Instant now) try {
  if (response.status >= 400) clock_complaint_ = security::clock_complaint(response.headers, now);
  if (response.body.empty() || is_in_legs()) return;
  const SecuredBody body(*blank_.party, response.headers, response.body, limits);
  const wss::OperationCoverage& demanded = coverage();
  const auto verified = body.verify(
      exchange_, blank_.role == wss::Role::initiator ? demanded.response : demanded.request,
      [](const std::string&) { return nullptr; }, now, response.headers, response.body);
  if (!verified) throw wss::Refusal(verified.error());
} catch (const wss::Refusal& refusal) {
  if (!exchange_.is_under_tls_alone()) doubt_ = refusal.what();
}

void SecuredSending::blot_out(http::ReceivedResponse& response) const {
  const wss::TokenPtr& token = exchange_.token;
  if (!token || token->seal.empty() || !(own_token_ || token == blank_.party->tokens->assertion) ||
      exchange_.protection().token->proof != policy::TokenUse::Proof::none ||
      response.body.view().find(token->seal) == std::string_view::npos) {
    return;
  }
  Blackout blackout(response.body.view());
  blackout.strike_each(token->seal);
  response.body = Bytes(blackout.starred());
}

// One key may sign the answers to many requests, so a reply must say which it is to.
void SecuredSending::check_relation(const core::Answer& answer) {
  const core::Outgoing& sent = is_negotiating() ? token_request_ : transmission_.message;
  if (!doubt_.empty() || exchange_.is_under_tls_alone() || !answer.decoded) return;
  const auto& [message, content, file, evidence] = *answer.decoded;
  const std::string& relates_to = message.addressing.relates_to;
  // The core matches a numbered reply, and a service that knows no WS-Addressing cannot say.
  const bool can_say =
      answer.is_reply ? sent.message && sent.addressed && !content.sequence && !relates_to.empty()
                      : is_a<rm::CreateSequence>(sent) &&
                            std::holds_alternative<rm::CreateSequenceResponse>(content.body);
  if (can_say && relates_to != sent.message_id) doubt_ = "it is the reply to another request";
}

std::optional<core::Answer> SecuredSending::settle(core::Answer&& answer, Instant now) {
  if (verdict_) return std::move(verdict_);
  if (is_in_legs()) {
    settle_leg(answer, now);
    return std::nullopt;
  }
  if (needs_own_token() && own_token_->failure()) return without_token(now);
  check_relation(answer);
  const bool is_refused = refuses_security(answer, blank_.party->protection.generation);
  if (needs_own_token() && !is_refused && doubt_.empty() && answer.outcome.is_taken())
    own_token_->on_accepted();
  if (is_negotiating()) return settle_negotiation(std::move(answer), now);

  if (is_refused) {
    if (conversation_ &&
        conversation_->remedy(*fault_in(answer), !doubt_.empty() || exchange_.is_under_tls_alone()))
      return std::nullopt;
    const std::optional<std::string> cause = blame_token(answer.outcome.cause, now);
    return cause ? std::optional(not_sent(Kind::denied, *cause)) : std::nullopt;
  }
  if (!doubt_.empty()) answer = distrusted(std::move(answer));
  answer.passed.cookies.insert(answer.passed.cookies.begin(), cookies_.begin(), cookies_.end());

  const core::Outgoing& sent = transmission_.message;
  if (conversation_ && is_a<rm::TerminateSequence>(sent) && answer.outcome.is_taken() &&
      soap::is_anonymous(sent.reply_to) && blank_.party->answers_at.empty()) {
    conversation_->cancel();
    verdict_ = std::move(answer);
    return std::nullopt;
  }
  return std::move(answer);
}

// Nothing if another token is worth trying.
std::optional<std::string> SecuredSending::blame_token(const std::string& cause, Instant now) {
  if (needs_own_token()) return own_token_->on_refused(cause, clock_complaint_, now);
  return clock_complaint_.empty() ? cause : fmt::format("{} ({})", clock_complaint_, cause);
}

void SecuredSending::take_cookies(const core::Answer& answer) {
  core::keep_cookies_for_client(transmission_.message.cookies, answer.passed.cookies, false);
  cookies_.insert(cookies_.end(), answer.passed.cookies.begin(), answer.passed.cookies.end());
}

Contexts::Setback SecuredSending::setback_in(const core::Answer& answer) const {
  std::string cause = answer.outcome.cause;
  if (answer.outcome.is_taken())
    cause = doubt_.empty() ? "its answer is empty" : "its answer is not believed, as " + doubt_;
  const bool may_pass =
      answer.outcome.kind == Kind::not_taken || answer.outcome.kind == Kind::in_doubt;
  return {cause, answer.has_come(), !may_pass};
}

void SecuredSending::settle_leg(const core::Answer& answer, Instant now) {
  if (answer.decoded && answer.outcome.is_taken()) {
    take_cookies(answer);
    return own_token_->on_answered(answer.decoded->message.envelope.outline.source,
                                   clock_complaint_, now);
  }
  Contexts::Setback setback = setback_in(answer);
  setback.is_refusal = setback.is_refusal && fault_in(answer) != nullptr;  // Else not of the login.
  own_token_->on_failed(setback, clock_complaint_);
}

std::optional<core::Answer> SecuredSending::settle_negotiation(core::Answer&& answer, Instant now) {
  const bool is_granted = answer.decoded && answer.outcome.is_taken() && doubt_.empty();
  Contexts::Setback setback = setback_in(answer);
  if (is_granted) take_cookies(answer);
  // A Renew may be refused for its context, which says nothing of the token.
  if (setback.is_refusal && fault_in(answer) != nullptr &&
      conversation_->request()->ask() == Ask::issue) {
    const std::optional<std::string> cause = blame_token(setback.cause, now);
    if (!cause) return std::nullopt;
    setback.cause = *cause;
  }
  if (is_granted ? conversation_->on_granted(answer.decoded->message, now)
                 : conversation_->on_failed(setback, now)) {
    return std::nullopt;
  }
  core::Answer verdict = without_context();
  verdict.retry_after = answer.retry_after;
  return verdict;
}

std::optional<core::Answer> SecuredSending::without_token(Instant now) {
  const Contexts::Setback& failure = *own_token_->failure();
  if (!is_negotiating()) return held_back(failure, failure.cause);
  if (conversation_->on_failed(failure, now)) return std::nullopt;
  return without_context();
}

core::Answer SecuredSending::without_context() const {
  const Contexts::Setback& failure = conversation_->failure();
  return held_back(failure, "cannot get a security context: " + failure.cause);
}

core::Answer SecuredSending::held_back(const Contexts::Setback& setback,
                                       const std::string& cause) const {
  if (!setback.was_answered)
    return classify({.failure = http::Failure{.cause = cause}}, {}, {}, {});
  return not_sent(setback.is_refusal ? Kind::denied : Kind::not_taken, cause);
}

core::Answer SecuredSending::distrusted(core::Answer&& answer) const {
  const core::Outcome& outcome = answer.outcome;
  if (!answer.decoded && !outcome.is_taken()) {  // As from a gateway. Only its status counts.
    if (answer.passed.status / 100 == 2 && outcome.kind != Kind::not_taken)
      return lost("the receiver's answer is not believed, as " + doubt_);
    core::Answer own = outcome.kind == Kind::in_doubt ? lost(outcome.cause)
                                                      : not_sent(outcome.kind, outcome.cause);
    own.outcome = outcome;
    own.retry_after = answer.retry_after;
    own.suggests_overload = answer.suggests_overload;
    own.refuses_soap_version = answer.refuses_soap_version;
    return own;
  }
  if (fault_in(answer) != nullptr) {
    if (outcome.kind == Kind::not_taken || outcome.kind == Kind::denied)
      return not_sent(outcome.kind, outcome.cause);
    if (!is_a<rm::CreateSequence>(transmission_.message)) {
      return lost(fmt::format("{}; that is not believed, as {}", outcome.cause, doubt_));
    }
    answer.decoded->content = {.fault = answer.decoded->content.fault};  // No harm can come of it.
    return std::move(answer);
  }
  // Some stacks put an empty envelope into a 202.
  if (answer.decoded && answer.is_empty && !answer.decoded->content.version) {
    return {.is_empty = true, .passed = {.status = answer.passed.status}};
  }
  return lost("the receiver's answer is not believed, as " + doubt_);
}

// With a fault of our own, for a caller that waits.
core::Answer SecuredSending::not_sent(Kind kind, const std::string& cause) const {
  const http::Response fault =
      refusal(kind == Kind::bad_message ? 400 : 502, "not delivered: " + cause,
              transmission_.message.dialect.soap);
  core::Answer answer = classify(
      unpack(http::ReceivedResponse{fault.status, fault.headers, Bytes(join(fault.body))}, {}), {},
      {}, {});
  answer.outcome = {.kind = kind, .cause = cause};
  answer.presence = core::Presence::up;
  answer.is_reply = false;
  return answer;
}

}  // namespace rmproxy::channel
