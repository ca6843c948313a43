#include "proxy/core/console.h"

#include "base/log.h"
#include "proxy/core/parts.h"

namespace rmproxy::core {
namespace {

constexpr std::size_t messages_per_sweep_step = 200;
void report_durably(Parts& parts, const log::Subject& subject, ActionResult outcome,
                    Report report) {
  if (outcome.kind == ActionResult::Kind::done) log::info(subject, "operator: {}", outcome.text);
  parts.runtime.batcher.then(
      [outcome = std::move(outcome), report = std::move(report)] { report(outcome); });
}

bool may_be_at_receiver(State state) {
  return state == State::in_doubt || state == State::sending || state == State::unacknowledged ||
         state == State::awaiting_reply;
}

void send_again(Parts& parts, Delivery& delivery, const std::string& why) {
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
  parts.deliveries.note_setback(delivery, why);

  Lane* lane = parts.lanes.find(progress.queue);
  if (lane != nullptr) {
    lane->adopt(delivery.shared_from_this());
    lane->requeue(delivery);
  } else {
    lane = &parts.lanes.lane_for(delivery);
    lane->append(delivery);
  }
  lane->retry_now();
}

std::string_view retry_message(Parts& parts, Delivery& delivery) {
  if (is_concluded(delivery.state())) {
    send_again(parts, delivery, "an operator retried it");
    return "is queued again";
  }
  if (Lane* lane = parts.lanes.find(delivery.progress.queue)) lane->retry_now();
  if (OutboundSequence* sequence = parts.outbound.find(delivery.progress.outbound)) {
    sequence->retry_now();
  }
  return "no longer waits for a timer";
}

std::string_view discard_message(Parts& parts, Delivery& delivery) {
  // Should it be restored, it is in doubt.
  if (may_be_at_receiver(delivery.state())) ++delivery.progress.redeliveries;
  parts.settlement.discard(delivery);
  return "is discarded; it can be restored for a day";
}

std::string_view restore_message(Parts& parts, Delivery& delivery) {
  const std::string why = "an operator restored it";
  if (!is_reply_without_address(delivery) && delivery.progress.redeliveries > 0) {
    parts.deliveries.set_aside(delivery, State::in_doubt, why + ", and it may have arrived");
    return "is in doubt again; retry it to send it";
  }
  if (!is_reply_without_address(delivery)) {
    send_again(parts, delivery, why);
    return "is queued again";
  }
  const bool had_request = delivery.origin.inbound != SequenceId{};
  parts.deliveries.set_aside(delivery, had_request ? State::dead : State::unmatched, why);
  return "is kept again";
}

std::string_view perform(Parts& parts, Delivery& delivery, MessageAction action) {
  switch (action) {
    case MessageAction::retry:
      return retry_message(parts, delivery);
    case MessageAction::discard:
      return discard_message(parts, delivery);
    default:
      return restore_message(parts, delivery);
  }
}

void stop_waiting(Parts& parts, Endpoint& endpoint) {
  endpoint.next_sequence_at = endpoint.next_trial_at = {};
  for (const auto& [id, lane] : parts.lanes.all()) {
    if (&lane->endpoint() == &endpoint) lane->retry_now();
  }
  for (const auto& [id, sequence] : parts.outbound.all()) {
    if (&sequence->endpoint() == &endpoint) sequence->retry_now();
  }
  parts.polls.wake_all();
}

std::string_view perform(Parts& parts, Endpoint& endpoint, EndpointAction action) {
  switch (action) {
    case EndpointAction::pause:
      endpoint.paused = true;
      parts.runtime.batcher.write(store::Fact{endpoint.paused_fact(), "yes"});
      return "is paused: it accepts messages and sends none";
    case EndpointAction::resume:
      endpoint.paused = false;
      parts.runtime.batcher.write(store::Erase<store::Fact>{endpoint.paused_fact()});
      stop_waiting(parts, endpoint);
      return "is resumed";
    case EndpointAction::retry:
      stop_waiting(parts, endpoint);
      return "tries its target now";
    case EndpointAction::trace:
      parts.runtime.shell.trace(endpoint.name(), endpoint.traced = true);
      return "writes its traffic to the log";
    default:
      parts.runtime.shell.trace(endpoint.name(), endpoint.traced = false);
      return "no longer writes its traffic to the log";
  }
}

ActionResult perform(InboundSequence& sequence, SequenceAction action) {
  const std::string name = "sequence " + to_string(sequence.id());
  if (action == SequenceAction::retry) {
    return {ActionResult::Kind::refused, name + " is inbound; only its sender can resend"};
  }
  if (sequence.is_terminated())
    return {ActionResult::Kind::refused, name + " is already terminated"};
  const std::string held = fmt::format("; {} held past a gap are released", sequence.held());
  if (action == SequenceAction::close) {
    sequence.close();
    return {.text = name + " is closed" + held};
  }
  sequence.terminate();
  return {.text = name + " is terminated" + held};
}

ActionResult perform(OutboundSequence& sequence, SequenceAction action) {
  const std::string name = "sequence " + to_string(sequence.id());
  if (action == SequenceAction::retry) {
    sequence.retry_now();
    return {.text = name + " resends now"};
  }
  if (sequence.source() == nullptr) {
    return {ActionResult::Kind::refused, name + " has yet to be created by the target"};
  }
  if (action == SequenceAction::close) {
    sequence.close();
    return {.text = name + " closes once its messages are through"};
  }
  sequence.terminate();
  return {.text = name + " is being terminated"};
}

void sweep_over(Parts& parts, store::Delivery row, Sweep& sweep) {
  const DeliveryPtr delivery = parts.deliveries.adopt({std::move(row)});
  const bool has_moved_on = sweep.filter.state.value_or(delivery->state()) != delivery->state();
  if (has_moved_on || !obstacle_to(sweep.action, *delivery, parts.runtime.now()).empty()) {
    ++sweep.skipped;
    return;
  }
  perform(parts, *delivery, sweep.action);
  ++sweep.changed;
}

}  // namespace

void Console::act_on(DeliveryId id, MessageAction action, Report report) const {
  auto act = [&parts = parts_, id, action,
              report = std::move(report)](const DeliveryPtr& delivery) {
    const std::string number = to_string(id);
    if (!delivery) {
      report({ActionResult::Kind::not_found, "there is no message " + number});
      return;
    }
    const std::string obstacle = obstacle_to(action, *delivery, parts.runtime.now());
    ActionResult outcome{ActionResult::Kind::refused,
                         fmt::format("message {} is left as it is: {}", number, obstacle)};
    if (obstacle.empty()) {
      outcome = {.text = fmt::format("message {} {}", number, perform(parts, *delivery, action))};
    }
    report_durably(parts, {.endpoint = delivery->origin.endpoint, .message = number},
                   std::move(outcome), report);
  };
  parts_.deliveries.with(id, Deliveries::Need::record, std::move(act));
}

void Console::act_on(const std::string& name, EndpointAction action, Report report) const {
  const auto found = parts_.runtime.endpoints.find(parts_.runtime.settings.aliases.stored(name));
  if (found == parts_.runtime.endpoints.end()) {
    report({ActionResult::Kind::not_found, fmt::format("there is no endpoint '{}'", name)});
    return;
  }
  Endpoint& endpoint = found->second;
  ActionResult outcome;
  if (action == EndpointAction::retry && !endpoint.is_sending()) {
    outcome = {ActionResult::Kind::refused,
               fmt::format("endpoint '{}' sends nothing while it is {}", name,
                           endpoint.is_configured() ? "paused" : "not in the configuration")};
  } else {
    outcome.text = fmt::format("endpoint '{}' {}", name, perform(parts_, endpoint, action));
  }
  report_durably(parts_, {.endpoint = endpoint.name()}, std::move(outcome), std::move(report));
}

void Console::act_on(SequenceId id, SequenceAction action, Report report) const {
  const auto act = [&](auto& sequence) {
    const auto record = sequence.record();
    report_durably(parts_, {.endpoint = record.endpoint, .sequence = record.identifier},
                   perform(sequence, action), std::move(report));
  };
  if (InboundSequence* inbound = parts_.inbound.find(id)) {
    act(*inbound);
  } else if (OutboundSequence* outbound = parts_.outbound.find(id)) {
    act(*outbound);
  } else {
    report({ActionResult::Kind::not_found, "there is no sequence " + to_string(id)});
  }
}

void Console::advance_sweep(Sweep sweep, std::function<void(Sweep)> report) const {
  const store::Scan scan{
      .filter = sweep.filter, .after = sweep.after, .limit = messages_per_sweep_step};
  parts_.runtime.batcher.read(
      [scan](store::Reader& reader) {
        return std::pair(reader.inspection().scan(scan), reader.inspection().newest());
      },
      [&parts = parts_, sweep = std::move(sweep),
       report = std::move(report)](std::pair<store::Scanned, DeliveryId> read) mutable {
        auto [scanned, newest] = std::move(read);
        const DeliveryId last = sweep.last.value_or(newest);
        for (store::Delivery& row : scanned.matches) {
          if (row.progress.id <= last) sweep_over(parts, std::move(row), sweep);
        }
        sweep.last = last;
        sweep.after = scanned.next.value_or(last);
        sweep.finished = sweep.after >= last;
        parts.runtime.batcher.then([sweep, report] { report(sweep); });
      });
}

}  // namespace rmproxy::core
