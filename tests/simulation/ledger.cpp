#include "tests/simulation/ledger.h"

#include <algorithm>

#include "proxy/core/runtime/names.h"
#include "tests/simulation/letters.h"

namespace rmproxy::simulation {
namespace {

bool says(const std::string& text, std::string_view words) {
  return text.find(words) != std::string::npos;
}

bool is_gapless(const std::string& received) {
  const rm::Ranges ranges = *rm::Ranges::parse(received);
  return ranges.contiguous() == ranges.highest();
}

}  // namespace

Letter& Ledger::write_letter(const std::string& caller) {
  Letter& written = letters_.emplace_back(
      Letter{.number = static_cast<int>(letters_.size()) + 1,
             .caller = caller,
             .is_ask = world_.chance.percent(scenario_.asks),
             .is_poison = scenario_.faults.service > 0 && world_.chance.percent(8)});
  written.blames_itself = written.is_poison && world_.chance.percent(50);
  if (tap_letters) tap_letters(written);
  return written;
}

void Ledger::on_committed(const std::string& proxy, const store::MemoryDatabase& database,
                          const std::vector<store::Write>& writes) {
  for (const store::Write& write : writes) {
    if (const auto* message = std::get_if<std::shared_ptr<const store::Message>>(&write)) {
      const int number = letter_in((*message)->tail.view());
      if (number != 0) letter(number).stored = true;
    } else if (const auto* progress = std::get_if<store::Progress>(&write)) {
      world_.trace("{} has {} as {} {}", proxy, static_cast<std::int64_t>(progress->id),
                   core::name_of(progress->state), progress->cause);
    }
  }
  if (proxy == proxy_name(1) && !order_excused_) watch_sequences(database);
  if (proxy == proxy_name(scenario_.proxies.size() - 1)) watch_deliveries(database);
  if (tap_commits) tap_commits(database);
}

void Ledger::watch_deliveries(const store::MemoryDatabase& database) {
  for (const auto& [id, delivery] : database.all_deliveries()) {
    const bool is_set_aside = delivery.progress.state == store::State::in_doubt &&
                              delivery.progress.queue == store::QueueId::none;
    if ((delivery.progress.state != store::State::delivered && !is_set_aside) ||
        delivery.origin.kind != store::Kind::one_way) {
      continue;
    }
    const auto message = database.all_messages().find(delivery.origin.message);
    if (message == database.all_messages().end()) continue;
    Ledger* own = ledger_of ? ledger_of(delivery.origin.endpoint) : this;
    Letter& letter = own->letter(letter_in(message->second->tail.view()));
    is_set_aside ? own->leave_out_of_order(letter) : own->on_called_delivered(letter);
  }
}

// A letter that was sent ahead in a trial, and had no clear answer, may have overtaken the others.
void Ledger::leave_out_of_order(const Letter& letter) {
  int& last = last_received_[letter.caller];
  if (last == letter.number) last = letter.received_after;
}

void Ledger::on_called_delivered(Letter& letter) {
  require(letter.receipts > 0 || scenario_.habits.early == TargetHabits::Early::holds_and_promises,
          "letter {} is called delivered, and never ran", letter.number);
  letter.called_delivered = true;
}

void Ledger::on_gateway_failure(Letter& letter) {
  leave_out_of_order(letter);
  letter.ran_behind_502 = world_.times_found_down[scenario_.target_host()];
}

// Order between two proxies holds inside a sequence, and from one sequence to the next if the
// first ended with no gap, and did so before the second began.
void Ledger::watch_sequences(const store::MemoryDatabase& database) {
  const auto& progress = database.all<store::InboundProgress>();
  for (const store::SequenceId id : std::exchange(with_gap_, {})) {
    if (!progress.contains(id)) excuse_order();
  }
  int open = 0;
  for (const auto& [id, sequence] : database.all<store::Inbound>()) {
    const auto found = progress.find(id);
    if (sequence.role != store::InboundRole::requests || found == progress.end()) continue;
    const bool is_open = found->second.phase == 0;
    open += is_open ? 1 : 0;
    if (is_gapless(found->second.received)) continue;
    with_gap_.insert(id);
    if (!is_open) excuse_order();
  }
  const Faults& faults = scenario_.faults;
  if (open > 1 && faults.network + faults.crash + faults.commit + faults.upheavals > 0) {
    excuse_order();
  }
}

void Ledger::on_request(const Exchange& exchange, const core::Decoded& request) {
  const std::optional<rm::SequenceHeader>& header = request.content.sequence;
  if (!header) return;
  const int number = letter_in(request.message);
  const int first =
      numbered_.try_emplace({header->identifier, header->number}, number).first->second;
  // An empty LastMessage may take the number of a letter that the receiver turned down.
  const bool fills_hole = std::holds_alternative<rm::LastMessage>(request.content.body);
  require(first == number || fills_hole, "{} gave number {} to both letter {} and letter {}",
          exchange.from, header->number, first, number);

  const core::EndpointSettings* sender = &scenario_.endpoint(0);
  for (const SubscriberPlan& plan : scenario_.subscribers) {
    if (plan.name() == exchange.request.url->host) sender = plan.endpoint.get();
  }
  const bool is_shared = sender->sequence == core::SequenceScope::shared || sender->converses;
  if (number == 0 || exchange.from != proxy_name(0) || is_shared) return;
  const std::string& caller = letter(number).caller;
  require(sequence_users_.try_emplace(header->identifier, caller).first->second == caller,
          "two callers share a sequence");
}

bool Ledger::keeps_order_of(const Letter& letter) const {
  if (order_excused_ || letter.is_ask || letter.retried_by_operator) return false;
  return std::ranges::all_of(scenario_.proxies, [](const core::Settings& settings) {
    return keeps_order(settings.endpoints.front()->policy);
  });
}

bool Ledger::may_repeat(const Letter& letter) const {
  const auto repeats = [&](const core::Settings& settings) {
    const core::EndpointSettings& endpoint = *settings.endpoints.front();
    return endpoint.in_doubt == core::InDoubt::repeat ||
           (endpoint.in_doubt == core::InDoubt::by_policy && !letter.is_ask &&
            endpoint.policy.delivery_assurance == Assurance::at_least_once);
  };
  return letter.retried_by_operator || std::ranges::any_of(scenario_.proxies, repeats) ||
         met_an_outage(letter);
}

// The one repeat that needs no setting: after a 502, once a probe has found the service down.
bool Ledger::met_an_outage(const Letter& letter) const {
  const core::EndpointSettings& endpoint = scenario_.last_endpoint();
  const bool holds =
      endpoint.in_doubt == core::InDoubt::hold ||
      (endpoint.in_doubt == core::InDoubt::by_policy && endpoint.policy.delivery_assurance &&
       endpoint.policy.delivery_assurance != Assurance::at_least_once);
  return !holds && letter.ran_behind_502 &&
         *letter.ran_behind_502 < world_.times_found_down[scenario_.target_host()];
}

void Ledger::on_receipt(const soap::Message& message, const http::Headers& headers) {
  Letter& received = letter(letter_in(message));
  const int number = received.number;
  world_.trace("{} acts on letter {}", scenario_.target_host(), number);
  require(received.is_wanted, "letter {} went to a subscriber that does not take it", number);
  require(message.payload.tail.view().substr(message.body_begin,
                                             message.body_end - message.body_begin) ==
              body_of(received.is_ask ? ask : tell, number),
          "the Body of letter {} was changed", number);
  require(!received.told_not_delivered || received.resent_past_callback,
          "letter {} arrived after \"not delivered\"", number);
  require(is_flagged(headers) || ++received.unflagged_receipts == 1,
          "letter {} was repeated with no flag", number);

  if (++received.receipts > 1) {
    require(may_repeat(received), "letter {} was repeated against the settings", number);
    received.ran_behind_502.reset();
    require(scenario_.proxies.size() > 1 || message.addressing.message_id == received.message_id,
            "letter {} was repeated with another MessageID", number);
    return;
  }
  received.message_id = message.addressing.message_id;
  if (!keeps_order_of(received)) return;
  const int last = std::exchange(last_received_[received.caller], number);
  received.received_after = last;
  require(last < number, "letter {} arrived after letter {}", number, last);
}

void Ledger::on_accepted(Letter& letter) {
  require(letter.stored, "letter {} was acknowledged before it was committed", letter.number);
  letter.accepted = true;
}

// Without a WSDL, a bare acknowledgement after a lost response is taken for "no reply".
bool Ledger::knows_which_operations_reply() const {
  return std::ranges::all_of(scenario_.proxies, [](const core::Settings& settings) {
    return !settings.endpoints.front()->operations.empty();
  });
}

void Ledger::on_outcome(Letter& letter, const soap::Message* outcome) {
  if (outcome == nullptr) {
    require(scenario_.faults.any() && !knows_which_operations_reply(),
            "the caller of letter {} was told that it has no reply", letter.number);
    letter.told_failure = true;
    return;
  }
  if (!outcome->fault) {
    require(letter_in(*outcome) == letter.number, "letter {} got the reply to letter {}",
            letter.number, letter_in(*outcome));
    require(letter.receipts > 0, "letter {} has a reply that the service never gave",
            letter.number);
    letter.replied = true;
    return;
  }
  letter.told_failure = true;
  const std::string& reason = outcome->fault->reason;
  // The far proxy speaks only of the copy that it was given.
  const bool is_of_one_copy =
      scenario_.proxies.size() > 1 && scenario_.endpoint(0).in_doubt == core::InDoubt::repeat;
  if (!says(reason, "not delivered:") || is_of_one_copy || letter.retried_by_operator ||
      letter.resent_past_callback)
    return;
  require(letter.receipts == 0, "letter {} arrived, yet its caller was told: {}", letter.number,
          reason);
  letter.told_not_delivered = true;
}

void Ledger::on_operator_saw(const store::Delivery& delivery, int number, bool retries) {
  require(!delivery.progress.cause.empty(), "a message was set aside with no cause");
  if (number == 0) return;
  Letter& kept = letter(number);
  kept.seen_by_operator = true;
  if (delivery.origin.kind == store::Kind::reply) return;
  require(delivery.progress.state != store::State::dead || kept.refused_by_service,
          "letter {} is dead, though the service never refused it", number);
  require(delivery.progress.state != store::State::expired || kept.receipts == 0,
          "letter {} is called expired, and ran", number);
  if (delivery.progress.state == store::State::expired) kept.told_not_delivered = true;
  if (!retries) return;
  kept.retried_by_operator = true;
  kept.told_not_delivered = false;
}

void Ledger::check_end() const {
  for (const Letter& letter : letters_) {
    if (!letter.is_wanted) continue;
    require(!letter.called_delivered || letter.receipts > 0,
            "letter {} was called delivered, and never ran", letter.number);
    const bool was_told = letter.is_ask && letter.told_failure;
    require(!letter.accepted || letter.receipts > 0 || letter.seen_by_operator || was_told ||
                (letter.is_ask && letter.refused_by_service),
            "letter {} was accepted and then lost", letter.number);
    if (scenario_.faults.any() || was_told || (letter.is_follower && letter.seen_by_operator)) {
      continue;
    }
    require(letter.receipts == 1 && letter.unflagged_receipts == 1 &&
                letter.replied == letter.is_ask && !letter.seen_by_operator,
            "with no fault at all, letter {} did not simply arrive", letter.number);
  }
}

}  // namespace rmproxy::simulation
