#include "proxy/core/console_actions.h"

#include "base/log.h"
#include "proxy/core/egress/outbox.h"
#include "proxy/core/deliveries/history.h"
#include "proxy/core/destination/inbound_sequences.h"
#include "proxy/core/source/lanes.h"
#include "proxy/core/runtime/names.h"
#include "proxy/core/source/outbound_sequences.h"
#include "proxy/core/egress/polls.h"
#include "proxy/core/recovery.h"
#include "proxy/core/source/settlement.h"

namespace rmproxy::core {
namespace {

constexpr std::size_t messages_per_sweep_step = 200;
// So that a message is never restored while the history is letting it go.
constexpr Duration undo_margin = std::chrono::minutes(1);

void report_durably(Context& context, const log::Subject& subject, Outcome outcome, Report report) {
  if (outcome.kind == Outcome::Kind::done) log::info(subject, "operator: {}", outcome.text);
  context.batcher.then(
      [outcome = std::move(outcome), report = std::move(report)] { report(outcome); });
}

bool is_reply_without_address(const store::Delivery& delivery) {
  const soap::AddressKind address = soap::kind_of(delivery.origin.reply_address);
  return delivery.origin.kind == Kind::reply && address != soap::AddressKind::url &&
         address != soap::AddressKind::mailbox;
}

bool may_be_at_receiver(State state) {
  return state == State::in_doubt || state == State::sending || state == State::unacknowledged ||
         state == State::awaiting_reply;
}

void send_again(Context& context, Delivery& delivery, const std::string& why) {
  store::Progress& progress = delivery.progress;
  // A call that counts as never sent would be withdrawn at once, as its caller has gone.
  if (delivery.state() == State::in_doubt ||
      (delivery.origin.withdrawable && progress.redeliveries == 0)) {
    ++progress.redeliveries;
    ++delivery.endpoint().totals.redeliveries;
  }
  progress.doubts = 0;
  progress.outbound = {};
  delivery.refusals = {};
  context.deliveries->note_setback(delivery, why);

  Lane* lane = context.lanes->find(progress.queue);
  if (lane != nullptr) {
    lane->adopt(delivery.shared_from_this());
    lane->requeue(delivery);
  } else {
    lane = &context.lanes->lane_for(delivery);
    lane->append(delivery);
  }
  lane->retry_now();
}

std::string_view retry_message(Context& context, Delivery& delivery) {
  if (is_concluded(delivery.state())) {
    send_again(context, delivery, "an operator retried it");
    return "is queued again";
  }
  if (Lane* lane = context.lanes->find(delivery.progress.queue)) lane->retry_now();
  if (OutboundSequence* sequence = context.outbound->find(delivery.progress.outbound)) {
    sequence->retry_now();
  }
  return "no longer waits for a timer";
}

std::string_view discard_message(Context& context, Delivery& delivery) {
  // Should it be restored, it is in doubt.
  if (may_be_at_receiver(delivery.state())) ++delivery.progress.redeliveries;
  discard(context, delivery);
  return "is discarded; it can be restored for a day";
}

std::string_view restore_message(Context& context, Delivery& delivery) {
  const std::string why = "an operator restored it";
  if (!is_reply_without_address(delivery) && delivery.progress.redeliveries > 0) {
    context.deliveries->set_aside(delivery, State::in_doubt, why + ", and it may have arrived");
    return "is in doubt again; retry it to send it";
  }
  if (!is_reply_without_address(delivery)) {
    send_again(context, delivery, why);
    return "is queued again";
  }
  const bool had_request = delivery.origin.inbound != SequenceId{};
  context.deliveries->set_aside(delivery, had_request ? State::dead : State::unmatched, why);
  return "is kept again";
}

std::string_view perform(Context& context, Delivery& delivery, MessageAction action) {
  switch (action) {
    case MessageAction::retry:
      return retry_message(context, delivery);
    case MessageAction::discard:
      return discard_message(context, delivery);
    default:
      return restore_message(context, delivery);
  }
}

void stop_waiting(Context& context, Endpoint& endpoint) {
  endpoint.next_sequence_at = endpoint.next_trial_at = {};
  for (const auto& [id, lane] : context.lanes->all()) {
    if (&lane->endpoint() == &endpoint) lane->retry_now();
  }
  for (const auto& [id, sequence] : context.outbound->all()) {
    if (&sequence->endpoint() == &endpoint) sequence->retry_now();
  }
  context.polls->wake_all();
}

std::string_view perform(Context& context, Endpoint& endpoint, EndpointAction action) {
  switch (action) {
    case EndpointAction::pause:
      endpoint.paused = true;
      context.batcher.write(store::Fact{paused_fact(endpoint.name()), "yes"});
      return "is paused: it accepts messages and sends none";
    case EndpointAction::resume:
      endpoint.paused = false;
      context.batcher.write(store::Erase<store::Fact>{paused_fact(endpoint.name())});
      stop_waiting(context, endpoint);
      return "is resumed";
    case EndpointAction::retry:
      stop_waiting(context, endpoint);
      return "tries its target now";
    case EndpointAction::trace:
      context.courier->trace.set(endpoint.name(), true);
      return "writes its traffic to the log";
    default:
      context.courier->trace.set(endpoint.name(), false);
      return "no longer writes its traffic to the log";
  }
}

Outcome perform(InboundSequence& sequence, SequenceAction action) {
  const std::string name = "sequence " + to_string(sequence.id());
  if (action == SequenceAction::retry) {
    return {Outcome::Kind::refused, name + " is inbound; only its sender can resend"};
  }
  if (sequence.is_terminated()) return {Outcome::Kind::refused, name + " is already terminated"};
  const std::string held = fmt::format("; {} held past a gap are released", sequence.held());
  if (action == SequenceAction::close) {
    sequence.close();
    return {.text = name + " is closed" + held};
  }
  sequence.terminate();
  return {.text = name + " is terminated" + held};
}

Outcome perform(OutboundSequence& sequence, SequenceAction action) {
  const std::string name = "sequence " + to_string(sequence.id());
  if (action == SequenceAction::retry) {
    sequence.retry_now();
    return {.text = name + " resends now"};
  }
  if (sequence.source() == nullptr) {
    return {Outcome::Kind::refused, name + " has yet to be created by the target"};
  }
  if (action == SequenceAction::close) {
    sequence.close();
    return {.text = name + " closes once its messages are through"};
  }
  sequence.terminate();
  return {.text = name + " is being terminated"};
}

void sweep_over(Context& context, store::Delivery row, Sweep& sweep) {
  const DeliveryPtr delivery = context.deliveries->adopt({std::move(row)});
  const bool has_moved_on = sweep.filter.state.value_or(delivery->state()) != delivery->state();
  if (has_moved_on || !obstacle_to(sweep.action, *delivery, context.now()).empty()) {
    ++sweep.skipped;
    return;
  }
  perform(context, *delivery, sweep.action);
  ++sweep.changed;
}

}  // namespace

std::string obstacle_to(MessageAction action, const store::Delivery& delivery, Instant now) {
  const State state = delivery.progress.state;
  std::string its_state = fmt::format("its state is {}", name_of(state));
  if (action == MessageAction::restore) {
    if (state != State::discarded) return its_state;
    const bool is_too_late = now + undo_margin > delivery.progress.changed_at + undo_period;
    return is_too_late ? "it was discarded a day ago" : "";
  }
  if (is_final(state) || state == State::unconfirmed) return its_state;
  if (action == MessageAction::discard) return {};
  if (state == State::held)
    return "it waits for earlier messages; close its sequence to release it";
  if (state == State::sending || state == State::awaiting_reply) return its_state;
  if (state == State::waiting) return "it waits for its conversation to start";
  return is_reply_without_address(delivery) ? "it is a reply with nowhere to go" : "";
}

void act_on(Context& context, DeliveryId id, MessageAction action, Report report) {
  auto act = [&context, id, action, report = std::move(report)](const DeliveryPtr& delivery) {
    const std::string number = to_string(id);
    if (!delivery) {
      report({Outcome::Kind::not_found, "there is no message " + number});
      return;
    }
    const std::string obstacle = obstacle_to(action, *delivery, context.now());
    Outcome outcome{Outcome::Kind::refused,
                    fmt::format("message {} is left as it is: {}", number, obstacle)};
    if (obstacle.empty()) {
      outcome = {.text = fmt::format("message {} {}", number, perform(context, *delivery, action))};
    }
    report_durably(context, {.endpoint = delivery->origin.endpoint, .message = number},
                   std::move(outcome), report);
  };
  context.deliveries->with(id, Deliveries::Need::record, std::move(act));
}

void act_on(Context& context, const std::string& name, EndpointAction action, Report report) {
  const auto found = context.endpoints.find(context.settings.aliases.stored(name));
  if (found == context.endpoints.end()) {
    report({Outcome::Kind::not_found, fmt::format("there is no endpoint '{}'", name)});
    return;
  }
  Endpoint& endpoint = found->second;
  Outcome outcome;
  if (action == EndpointAction::retry && !endpoint.is_sending()) {
    outcome = {Outcome::Kind::refused,
               fmt::format("endpoint '{}' sends nothing while it is {}", name,
                           endpoint.is_configured() ? "paused" : "not in the configuration")};
  } else {
    outcome.text = fmt::format("endpoint '{}' {}", name, perform(context, endpoint, action));
  }
  report_durably(context, {.endpoint = endpoint.name()}, std::move(outcome), std::move(report));
}

void act_on(Context& context, SequenceId id, SequenceAction action, Report report) {
  const auto act = [&](auto& sequence) {
    const auto record = sequence.record();
    report_durably(context, {.endpoint = record.endpoint, .sequence = record.identifier},
                   perform(sequence, action), std::move(report));
  };
  if (InboundSequence* inbound = context.inbound->find(id)) {
    act(*inbound);
  } else if (OutboundSequence* outbound = context.outbound->find(id)) {
    act(*outbound);
  } else {
    report({Outcome::Kind::not_found, "there is no sequence " + to_string(id)});
  }
}

void advance_sweep(Context& context, Sweep sweep, std::function<void(Sweep)> report) {
  const store::Scan scan{
      .filter = sweep.filter, .after = sweep.after, .limit = messages_per_sweep_step};
  context.batcher.read(
      [scan](store::Reader& reader) {
        return std::pair(reader.inspection().scan(scan), reader.inspection().newest());
      },
      [&context, sweep = std::move(sweep),
       report = std::move(report)](std::pair<store::Scanned, DeliveryId> read) mutable {
        auto [scanned, newest] = std::move(read);
        const DeliveryId last = sweep.last.value_or(newest);
        for (store::Delivery& row : scanned.matches) {
          if (row.progress.id <= last) sweep_over(context, std::move(row), sweep);
        }
        sweep.last = last;
        sweep.after = scanned.next.value_or(last);
        sweep.finished = sweep.after >= last;
        context.batcher.then([sweep, report] { report(sweep); });
      });
}

}  // namespace rmproxy::core
