#include "proxy/core/console.h"

#include "base/log.h"
#include "proxy/core/deliveries/story.h"
#include "proxy/core/parts.h"
#include "proxy/core/source/expiry.h"
#include "proxy/security/credentials.h"

namespace rmproxy::core {
namespace {

constexpr std::size_t messages_per_sweep_step = 200;
// A partner that is there says by then what it has, which saves its messages from doubt.
constexpr std::chrono::seconds wait_for_last_word{3};

void report_durably(Parts& parts, const std::string& by, const log::Subject& subject,
                    ActionResult outcome, Report report, const Delivery* delivery = nullptr) {
  if (outcome.kind == ActionResult::Kind::done) {
    log::info(subject, "operator: {}", outcome.text);
    parts.deliveries.audit().note_action(by, outcome.text, subject.endpoint, delivery);
  }
  parts.runtime.batcher.then(
      [outcome = std::move(outcome), report = std::move(report)] { report(outcome); });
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
    renew_expiry(delivery, parts.runtime.now());
    return "is queued again";
  }
  if (Lane* lane = parts.lanes.find(delivery.progress.queue)) lane->retry_now();
  if (OutboundSequence* sequence = parts.outbound.find(delivery.progress.outbound)) {
    sequence->retry_now();
  }
  return "no longer waits for a timer";
}

std::string_view discard_message(Parts& parts, Delivery& delivery, const std::string& cause) {
  const bool is_too_late = may_have_arrived(delivery);
  // Should it be restored, it is in doubt.
  if (is_too_late && delivery.progress.redeliveries == 0) ++delivery.progress.redeliveries;
  parts.settlement.discard(delivery, cause);
  return is_too_late ? "is discarded, but it was already sent and may arrive or have arrived"
                     : "is discarded; it can be restored for a day";
}

std::string_view restore_message(Parts& parts, Delivery& delivery) {
  const std::string why = "an operator restored it";
  if (!is_reply_without_address(delivery) && delivery.progress.redeliveries > 0) {
    parts.deliveries.set_aside(delivery, State::in_doubt, why + ", and it may have arrived");
    return "is in doubt again; retry it to send it";
  }
  if (parts.runtime.now() >= expiry_of(delivery)) {
    parts.deliveries.set_aside(delivery, State::expired, why + ", and expire_after has passed");
    return "is kept as expired; retry it to send it";
  }
  if (!is_reply_without_address(delivery)) {
    send_again(parts, delivery, why);
    return "is queued again";
  }
  const bool had_request = delivery.origin.inbound != SequenceId{};
  parts.deliveries.set_aside(delivery, had_request ? State::dead : State::unmatched, why);
  return "is kept again";
}

std::string_view perform(Parts& parts, Delivery& delivery, MessageAction action,
                         const std::string& cause_of_discard) {
  switch (action) {
    case MessageAction::retry:
      return retry_message(parts, delivery);
    case MessageAction::discard:
      return discard_message(parts, delivery, cause_of_discard);
    default:
      return restore_message(parts, delivery);
  }
}

std::string perform(Parts& parts, Endpoint& endpoint, EndpointAction action, Instant until) {
  switch (action) {
    case EndpointAction::pause:
      parts.pauses->pause(endpoint, until);
      return fmt::format("is paused{}: it accepts messages and sends none",
                         until == never ? "" : " until " + security::format_date_time(until));
    case EndpointAction::resume:
      parts.pauses->resume(endpoint);
      return "is resumed";
    case EndpointAction::retry:
      parts.pauses->stop_waiting(endpoint);
      return "tries its target now";
    case EndpointAction::trace:
      parts.runtime.shell.trace(endpoint.name(), endpoint.traced = true);
      return "writes its traffic to the log";
    default:
      parts.runtime.shell.trace(endpoint.name(), endpoint.traced = false);
      return "no longer writes its traffic to the log";
  }
}

ActionResult perform(InboundSequence& sequence, SequenceAction action, Instant /*now*/) {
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

ActionResult perform(OutboundSequence& sequence, SequenceAction action, Instant now) {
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
  sequence.terminate_by(now + wait_for_last_word);
  return {.text = fmt::format("{} ends within {} s, whether or not its partner answers", name,
                              wait_for_last_word.count())};
}

// While a message is being tried its state keeps changing, so then its arrival counts.
Instant matches_since(const store::Delivery& delivery) {
  return is_concluded(delivery.progress.state) ? delivery.progress.changed_at
                                               : delivery.origin.accepted_at;
}

void sweep_over(Parts& parts, store::Delivery row, Sweep& sweep) {
  const DeliveryPtr delivery = parts.deliveries.adopt({std::move(row)});
  if (matches_since(*delivery) > sweep.as_of) return;
  const bool has_moved_on = sweep.filter.state.value_or(delivery->state()) != delivery->state();
  if (has_moved_on || !obstacle_to(sweep.action, *delivery, parts.runtime.now()).empty()) {
    ++sweep.skipped;
    return;
  }
  ++sweep.changed;
  sweep.may_have_arrived += may_have_arrived(*delivery) ? 1 : 0;
  if (sweep.only_counts) return;
  const std::string_view outcome = perform(parts, *delivery, sweep.action, sweep.cause);
  parts.deliveries.audit().note_action(
      sweep.operator_name, fmt::format("in a bulk action, it {}", outcome), {}, delivery.get());
}

// It has no caller that waits, no key and no place in an inbound sequence.
store::Origin origin_of_resend(const store::Origin& old) {
  return {.kind = old.kind,
          .caller = old.caller,
          .caller_message_id = old.caller_message_id,
          .caller_format = old.caller_format,
          .caller_addressing = old.caller_addressing,
          .correlation = old.correlation,
          .source = old.source,
          .trail = old.trail};
}

ActionResult resend_as_new(Parts& parts, Delivery& old, store::Message message,
                           const Evidence& evidence) {
  Endpoint& endpoint = old.endpoint();
  const DeliveryPtr fresh =
      parts.deliveries.create(endpoint, origin_of_resend(old.origin), std::move(message));
  ++endpoint.totals.accepted;
  parts.deliveries.audit().note_resent(*fresh, *fresh->message(), evidence, old.id());
  fresh->progress.kept = !old.origin.source.empty();  // As for any that was routed.
  add_event(fresh->progress.story, parts.runtime.now(),
            std::string(resent_from_note) + to_string(old.id()));

  const std::string note = std::string(resent_as_note) + to_string(fresh->id());
  Lane* blocked = parts.lanes.find(old.progress.queue);
  const std::int64_t position = old.progress.position;
  if (is_final(old.state())) {
    add_event(old.progress.story, parts.runtime.now(), note);
    parts.deliveries.touch(old);
  } else {
    discard_message(parts, old, note);
  }
  // A lane that has stopped to keep order takes it in the old one's place.
  if (blocked != nullptr) {
    parts.deliveries.place(*fresh, blocked->id(), position);
    blocked->adopt(fresh);
    blocked->retry_now();
  } else {
    parts.lanes.lane_for(*fresh).append(*fresh);
  }
  return {.text = fmt::format("message {} is resent as message {}", to_string(old.id()),
                              to_string(fresh->id())),
          .made = fresh->id()};
}

// Unless `obstacle` says why not.
template <typename Obstacle, typename Act>
void act_on_message(Parts& parts, const std::string& by, DeliveryId id, Obstacle obstacle, Act act,
                    Report report) {
  auto use = [&parts, by, id, obstacle, act = std::move(act),
              report = std::move(report)](const DeliveryPtr& delivery) {
    const std::string number = to_string(id);
    if (!delivery) {
      report({ActionResult::Kind::not_found, "there is no message " + number});
      return;
    }
    const std::string why_not = obstacle(*delivery);
    ActionResult outcome{ActionResult::Kind::refused,
                         fmt::format("message {} is left as it is: {}", number, why_not)};
    if (why_not.empty()) outcome = act(*delivery);
    report_durably(parts, by, {.endpoint = delivery->origin.endpoint, .message = number},
                   std::move(outcome), report, delivery.get());
  };
  parts.deliveries.with(id, Deliveries::Need::record, std::move(use));
}

}  // namespace

void Console::act_on(DeliveryId id, MessageAction action, Report report) const {
  act_on_message(
      parts_, operator_, id,
      [&parts = parts_, action](const Delivery& delivery) {
        return obstacle_to(action, delivery, parts.runtime.now());
      },
      [&parts = parts_, id, action](Delivery& delivery) {
        const std::string_view outcome =
            perform(parts, delivery, action, "an operator discarded it");
        return ActionResult{.text = fmt::format("message {} {}", to_string(id), outcome)};
      },
      std::move(report));
}

void Console::resend(DeliveryId id, store::Message message, Evidence evidence,
                     Report report) const {
  act_on_message(
      parts_, operator_, id,
      [&parts = parts_](const Delivery& old) {
        return parts.runtime.disk_is_low ? "the disk has less free than limits.min_free_disk"
                                         : obstacle_to_resending(old);
      },
      [&parts = parts_, message = std::move(message), evidence = std::move(evidence)](
          Delivery& old) { return resend_as_new(parts, old, message, evidence); },
      std::move(report));
}

void Console::act_on(const std::string& name, EndpointAction action, Instant until,
                     Report report) const {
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
    outcome.text = fmt::format("endpoint '{}' {}", name, perform(parts_, endpoint, action, until));
  }
  report_durably(parts_, operator_, {.endpoint = endpoint.name()}, std::move(outcome),
                 std::move(report));
}

void Console::act_on(SequenceId id, SequenceAction action, Report report) const {
  const auto act = [&](auto& sequence) {
    const auto record = sequence.record();
    report_durably(parts_, operator_, {.endpoint = record.endpoint, .sequence = record.identifier},
                   perform(sequence, action, parts_.runtime.now()), std::move(report));
  };
  if (InboundSequence* inbound = parts_.inbound.find(id)) {
    act(*inbound);
  } else if (OutboundSequence* outbound = parts_.outbound.find(id)) {
    act(*outbound);
  } else {
    report({ActionResult::Kind::not_found, "there is no sequence " + to_string(id)});
  }
}

void Console::note(std::string_view deed, const store::Delivery* delivery) const {
  parts_.deliveries.audit().note_action(operator_, deed, {}, delivery);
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
