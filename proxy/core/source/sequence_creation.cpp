#include "proxy/core/source/sequence_creation.h"

#include <algorithm>

#include <fmt/core.h>
#include "proxy/core/runtime/passed_headers.h"
#include "proxy/core/source/security_context.h"
#include "proxy/core/source/sequence_scope.h"

namespace rmproxy::core {
namespace {

using Refusal = rm::Negotiation::Refusal;

constexpr Duration longest_expiry_margin{60'000};
constexpr Duration longest_wait_for_room{1000};
// In SOAP 1.1, WCF's "too busy" looks like any other refusal. It counts as that for this long.
constexpr Duration benefit_of_the_doubt{5000};

rm::AfterGap after_gap_under(std::optional<rm::IncompleteBehavior> behavior) {
  if (!behavior) return rm::AfterGap::unstated;
  if (behavior == rm::IncompleteBehavior::no_discard) return rm::AfterGap::keeps;
  return behavior == rm::IncompleteBehavior::discard_following_first_gap
             ? rm::AfterGap::discards_the_rest
             : rm::AfterGap::discards_all;
}

Refusal refusal_in(const Answer& answer) {
  if (answer.refuses_soap_version) return Refusal::soap_version;
  if (!answer.decoded) return Refusal::other;
  const std::optional<soap::Fault>& fault = answer.decoded->message.fault;
  if (fault && fault->code == soap::FaultCode::version_mismatch) return Refusal::soap_version;
  const std::optional<rm::SequenceFault>& refusal = answer.decoded->content.fault;
  return refusal && refusal->kind == rm::FaultKind::create_sequence_refused ? Refusal::sequence
                                                                            : Refusal::other;
}

bool says_busy(const Answer& answer) {
  return answer.decoded && answer.decoded->content.fault &&
         answer.decoded->content.fault->kind == rm::FaultKind::connection_limit_reached;
}

}  // namespace

SequenceCreation::SequenceCreation(Runtime& runtime, Polls& polls, const Pairing& pairing,
                                   Endpoint& endpoint, store::Outbound& record,
                                   const rm::Proposal& proposal)
    : runtime_(runtime),
      polls_(polls),
      pairing_(pairing),
      endpoint_(endpoint),
      record_(record),
      negotiation_(proposal, {.rm_version = !endpoint.policy().version,
                              .soap_version = !endpoint.policy().soap}),
      began_at_(runtime.now()),
      due_(std::max(endpoint.next_sequence_at,
                    is_spare(record) ? endpoint.next_spare_at : Instant{})) {}

void SequenceCreation::retry_now() {
  if (due_ != never) due_ = runtime_.now();
}

// Each try has a fresh Offer: some partners refuse an identifier that they have seen.
Outgoing SequenceCreation::request() {
  const auto& [dialect, offer] = negotiation_.proposal();
  const Policy& policy = endpoint_.policy();
  const auto address_for = [&, &dialect = dialect](const ReturnAddress& wanted) {
    return polls_.return_address(endpoint_, wanted, record_.caller, dialect, record_.http_headers);
  };
  set_dialect(record_, dialect);
  record_.acks_to = address_for(policy.acknowledgement_address);
  // WCF wants one address for all three. Without replies, nothing speaks for another.
  record_.reply_to =
      endpoint_.hears_from_target() ? address_for(policy.reply_address) : record_.acks_to;
  message_id_ = runtime_.ids.random_urn();
  offered_ = offer ? runtime_.ids.random_urn() : std::string();
  due_ = never;

  rm::CreateSequence create{
      .acks_to = {record_.acks_to},
      .uses_ssl = policy.uses_sequence_ssl && dialect.rm == rm::Version::v1_1};
  if (offer) create.offer = rm::Offer{offered_, soap::EndpointReference{record_.reply_to}};
  Outgoing request = control_message(dialect, {.body = std::move(create)});
  request.message_id = message_id_;
  request.reply_to = record_.reply_to;
  request.headers = record_.http_headers;
  request.cookies = record_.cookies;
  request.context = context_of(endpoint_, record_);
  return request;
}

SequenceCreation::Step SequenceCreation::on_answer(const Answer& answer) {
  using enum Outcome::Kind;
  keep_cookies(record_, endpoint_, answer);
  if (answer.decoded) {
    const rm::Body& body = answer.decoded->content.body;
    if (const auto* response = std::get_if<rm::CreateSequenceResponse>(&body)) {
      return on_response(*response);
    }
  }

  const Instant now = runtime_.now();
  const Policy& policy = endpoint_.policy();
  const Duration base = policy.base_retransmission_interval;
  Outcome outcome = answer.outcome;
  if (outcome.kind == taken) {
    if (!soap::is_anonymous(record_.reply_to)) {
      due_ = now + policy.acknowledgement_interval + base;  // It will come to our address.
      return {};
    }
    outcome = {.kind = bad_message,
               .cause = fmt::format("the receiver answered HTTP {} with no "
                                    "CreateSequenceResponse; if it does not speak WS-RM, "
                                    "set send = \"plain\"",
                                    answer.passed.status)};
  }
  if (may_only_be_busy(answer)) return wait_for_room(outcome.cause);
  if (outcome.kind == denied) return retry(Step::Kind::refused, now + base, outcome.cause);
  if (outcome.kind == not_taken || outcome.kind == in_doubt) {
    return retry(Step::Kind::pending, backoff_.fail(now, base), outcome.cause);
  }

  // The refusal that shows most understanding is the one to report.
  const Refusal refusal = refusal_in(answer);
  const bool is_understood = refusal == Refusal::sequence;
  if (first_refusal_.empty() || (is_understood && !was_understood_)) {
    first_refusal_ = outcome.cause;
  } else if (is_understood && first_refusal_.find(outcome.cause) == std::string::npos) {
    first_refusal_ += "; asked in another way, " + outcome.cause;
  }
  was_understood_ = was_understood_ || is_understood;
  if (negotiation_.refused(refusal)) {
    due_ = now;
    return {};
  }
  const std::string cause = std::exchange(first_refusal_, {});
  if (std::exchange(was_understood_, false) &&
      negotiation_.proposal().dialect.soap == soap::Version::v1_1 &&
      (now < began_at_ + benefit_of_the_doubt || endpoint_.agreed)) {
    return wait_for_room(cause);
  }
  return retry(Step::Kind::refused, backoff_.fail(now, base), cause);
}

bool SequenceCreation::may_only_be_busy(const Answer& answer) const {
  // A spare is asked for just as one that works was, and no call need fail for want of it.
  if (says_busy(answer) || (is_spare(record_) && answer.has_come())) return true;
  return refusal_in(answer) == Refusal::sequence && endpoint_.agreed == negotiation_.proposal() &&
         negotiation_.proposal().dialect.soap == soap::Version::v1_1 &&
         runtime_.now() < began_at_ + benefit_of_the_doubt;
}

SequenceCreation::Step SequenceCreation::wait_for_room(const std::string& cause) {
  const Duration base = endpoint_.policy().base_retransmission_interval;
  const Duration limit = backoff_.failures() < 16 ? std::min(base, longest_wait_for_room) : base;
  due_ = backoff_.fail(runtime_.now(), limit);
  if (!is_spare(record_)) return retry(Step::Kind::busy, due_, cause);
  endpoint_.next_spare_at = due_;
  return {Step::Kind::busy};
}

SequenceCreation::Step SequenceCreation::retry(Step::Kind kind, Instant time,
                                               const std::string& cause) {
  due_ = time;
  Step step{kind, "cannot create a sequence: " + cause};
  endpoint_.note_error(runtime_.now(), {}, step.cause);
  return step;
}

SequenceCreation::Step SequenceCreation::on_response(const rm::CreateSequenceResponse& response) {
  record_.identifier = response.identifier;
  record_.created_at = runtime_.now();
  record_.after_gap = static_cast<int>(after_gap_under(response.incomplete_behavior));
  if (response.expires) {
    const Duration life = std::min<Duration>(*response.expires, std::chrono::years(100));
    record_.retire_at = record_.created_at + life - std::min(life / 4, longest_expiry_margin);
  }
  endpoint_.agreed = negotiation_.proposal();
  endpoint_.note_success();

  if (offered_.empty() || !response.accept || response.accept->address == soap::none_address) {
    return {Step::Kind::created};
  }
  store::Inbound replies{.id = runtime_.ids.next<SequenceId>(),
                         .identifier = offered_,
                         .role = store::InboundRole::offered_replies,
                         .endpoint = record_.endpoint,
                         .caller = record_.caller,
                         .acks_parameters = response.accept->parameter_headers,
                         .http_headers = record_.http_headers,
                         .context = context_of(endpoint_, record_)};
  set_dialect(replies, dialect_of(record_));
  if (!soap::is_anonymous(response.accept->address)) {
    replies.acks_address = response.accept->address;
  }
  if (!record_.cookies.empty()) append_header(replies.http_headers, "Cookie", record_.cookies);
  record_.paired = replies.id;
  pairing_.open(std::move(replies));
  return {Step::Kind::created};
}

}  // namespace rmproxy::core
