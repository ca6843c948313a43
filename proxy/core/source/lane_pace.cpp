// How a lane's pace follows its receiver's answers.
#include "proxy/core/source/lane.h"

#include <fmt/core.h>

#include "proxy/core/runtime/cookies.h"
#include "proxy/core/runtime/passed_headers.h"

namespace rmproxy::core {

Service* Lane::service() const {
  return record_.kind == store::LaneKind::callbacks ? callback_service_.get()
                                                    : endpoint_.service.get();
}

// While the receiver is failing, one message at a time finds out whether it is back.
bool Lane::may_send_another() const {
  const bool one_at_a_time = is_ordered() || backoff_.failures() > 0;
  return active_.size() < (one_at_a_time ? 1 : endpoint_.policy().window);
}

Errand Lane::errand_for(const Delivery& delivery) const {
  if (delivery.is_awaited && delivery.progress.redeliveries == 0) return Errand::call;
  const bool is_for_trial = trial_ || home_.now() >= next_trial_at();
  return has_failed_ && !is_for_trial ? Errand::retry : Errand::message;
}

// A sequence is one client's, so it can keep the cookies that no response will carry to that
// client. One from another rmproxy may be several users'; our own mark is among those counted.
void Lane::keep_cookies(const Delivery& delivery, const Answer& answer) {
  if (record_.kind != store::LaneKind::sequence || answer.passed.cookies.empty() ||
      times_via(delivery.message()->http_headers, "rmproxy-") > 1) {
    return;
  }
  const bool is_told =
      delivery.is_request() && answer.decoded && delivery.origin.reply_address.empty();
  if (keep_cookies_for_client(record_.cookies, answer.passed.cookies, is_told)) {
    home_.runtime.batcher.write(record_);
  }
}

// What an answer over a plain hop says of the receiver, and of a trial that is under way.
void Lane::note_answer(Delivery& delivery, const Answer& answer) {
  const Outcome& outcome = answer.outcome;
  const bool is_for_caller = answer.has_come() && delivery.is_request();
  const bool is_in_question = outcome.check == Outcome::Check::other_messages && !is_for_caller;
  const bool went_well = outcome.is_taken() || outcome.is_against_message() || is_for_caller;
  has_failed_ = !went_well && answer.contact != Contact::not_sent;
  if (!is_in_question) delivery.refusals = {};
  if (outcome.kind == Outcome::Kind::denied && !is_for_caller) note_denial();
  keep_cookies(delivery, answer);
  if (went_well) resume_pace();
  if (outcome.is_taken()) {
    endpoint_.note_taken(home_.now() - answer.took);
    trials_ = {};
  } else if (!outcome.is_against_message() && !is_in_question &&
             outcome.kind != Outcome::Kind::in_doubt) {
    acquit();
  }
}

void Lane::on_refusal(Delivery& delivery, const Answer& answer) {
  const auto& [kind, check, cause] = answer.outcome;
  const Ruling ruling = rule_on(delivery, answer);
  if (ruling == Ruling::give_up) {
    resume_pace();
    return home_.settlement.give_up(delivery, cause);
  }
  back_off({kind, check, fmt::format("message {}: {}", to_string(delivery.id()), cause)});
  home_.deliveries.note_setback(delivery, cause);
  ruling == Ruling::pass_over ? pass_over(delivery) : requeue(delivery);
}

void Lane::resume_pace() {
  backoff_.reset();
  retry_at_ = {};
  has_failed_ = false;
  endpoint_.note_success();
}

void Lane::pause() {
  retry_at_ = backoff_.fail(home_.now(), endpoint_.policy().base_retransmission_interval);
}

void Lane::back_off(const Outcome& outcome) {
  if (outcome.kind == Outcome::Kind::denied && outcome.check == Outcome::Check::none) {
    pause();
    // A wrong password must not lock the account.
    retry_at_ = home_.now() + endpoint_.policy().base_retransmission_interval;
  } else if (!is_backing_off()) {  // Exchanges that fail together count as one failure.
    pause();
  }
  endpoint_.note_error(home_.now(), {}, outcome.cause);
}

}  // namespace rmproxy::core
