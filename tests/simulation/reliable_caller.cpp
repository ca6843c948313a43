// A scripted source. It sends out of order and more than once, and may leave a gap or just go away.
#include <vector>

#include "tests/simulation/callers.h"
#include "tests/simulation/letters.h"

namespace rmproxy::simulation {
namespace {

class ReliableCaller final : public Caller, private Stage {
 public:
  ReliableCaller(const Stage& stage, const CallerPlan& plan)
      : Stage(stage), plan_(plan), offered_("urn:offered:" + plan.name) {
    for (int count = 0; count < plan_.letters; ++count) {
      slots_.push_back({&ledger.write_letter(plan_.name)});
    }
    world.after(1ms, [this] { create(); });
  }

  bool is_done() const override { return done_; }

 private:
  struct Slot {
    Letter* letter = nullptr;
    bool is_settled = false;
    rm::MessageNumber reply_number = 0;
  };

  void post(core::Outgoing message, World::Answered done) {
    message.reply_to = soap::anonymous_address(plan_.dialect.addressing);
    if (message.message_id.empty()) message.message_id = "urn:control";
    if (!replies_.empty()) message.content.acknowledgements.push_back({offered_, replies_});
    world.send(plan_.name, request_to(address_of(proxy.name()), message), std::move(done));
  }

  void again(std::function<void()> step) {
    world.after(world.chance.between(30ms, 400ms), std::move(step));
  }

  void create() {
    const soap::EndpointReference anonymous{
        std::string(soap::anonymous_address(plan_.dialect.addressing))};
    rm::CreateSequence request{.acks_to = anonymous};
    if (scenario.asks > 0) request.offer = rm::Offer{offered_, anonymous};
    post(core::control_message(plan_.dialect, {.body = request}),
         [this](const channel::Unpacked& answer) {
           const auto* made =
               answer.decoded
                   ? std::get_if<rm::CreateSequenceResponse>(&answer.decoded->content.body)
                   : nullptr;
           if (made == nullptr) {
             again([this] { create(); });
             return;
           }
           identifier_ = made->identifier;
           const Duration spread = world.chance.pick({5ms, 50ms, std::min(scenario.storm, 1000ms)});
           for (rm::MessageNumber number = 1; number <= slots_.size(); ++number) {
             world.after(world.chance.between(1ms, spread), [this, number] { begin(number); });
           }
         });
  }

  void begin(rm::MessageNumber number) {
    if (world.strikes(scenario.faults.caller / 2)) {
      world.trace("{} leaves a gap at {}", plan_.name, number);
      has_gap_ = true;
      settle(slots_[number - 1]);
      return;
    }
    if (world.strikes(scenario.faults.caller)) again([this, number] { send(number, false); });
    send(number, true);
  }

  void send(rm::MessageNumber number, bool insists) {
    Slot& slot = slots_[number - 1];
    if (insists && slot.is_settled) return;
    core::Outgoing message =
        letter_message(plan_.dialect, slot.letter->is_ask ? ask : tell, slot.letter->number);
    message.message_id = fmt::format("urn:key:~{}~", slot.letter->number);
    message.content.sequence = {identifier_, number};
    post(std::move(message), [this, number, insists, &slot](const channel::Unpacked& answer) {
      if (answer.decoded) read(slot, *answer.decoded);
      if (has_gap_) settle(slot);  // What waits behind the gap would wait for ever.
      if (insists && !slot.is_settled) again([this, number] { send(number, true); });
    });
  }

  void read(Slot& slot, const core::Decoded& answer) {
    const rm::Content& content = answer.content;
    for (const rm::Acknowledgement& ack : content.acknowledgements) {
      for (rm::MessageNumber number = 1; number <= slots_.size(); ++number) {
        if (ack.ranges.contains(number)) ledger.on_accepted(*slots_[number - 1].letter);
      }
    }
    if (content.fault) {
      require(scenario.faults.any(), "{} lost its sequence for no reason", plan_.name);
      slot.letter->told_failure = true;
      settle(slot);
    } else if (content.sequence) {
      const rm::MessageNumber number = content.sequence->number;
      require(slot.reply_number == 0 || slot.reply_number == number,
              "the reply to letter {} was replayed under another number", slot.letter->number);
      slot.reply_number = number;
      replies_.add(number);
      ledger.on_outcome(*slot.letter, &answer.message);
      settle(slot);
    } else if (letter_in(answer.message) != 0) {  // Its sequence was ended in the meantime.
      ledger.on_outcome(*slot.letter, &answer.message);
      settle(slot);
    } else if (slot.letter->accepted && !answer.message.fault && !slot.is_settled) {
      if (slot.letter->is_ask) ledger.on_outcome(*slot.letter, nullptr);
      settle(slot);
    }
  }

  void settle(Slot& slot) {
    // It stops listening, so it would not hear of a failure.
    if (has_gap_) slot.letter->told_failure = true;
    if (std::exchange(slot.is_settled, true) || ++settled_ < slots_.size()) return;
    done_ = true;
    if (world.chance.percent(30)) return;
    const rm::Body farewell = plan_.dialect.rm == rm::Version::v1_1 && world.chance.percent(50)
                                  ? rm::Body(rm::CloseSequence{identifier_, slots_.size()})
                                  : rm::Body(rm::TerminateSequence{identifier_, slots_.size()});
    post(core::control_message(plan_.dialect, {.body = farewell}), [](const channel::Unpacked&) {});
  }

  const CallerPlan& plan_;
  std::string offered_;
  std::string identifier_;
  std::vector<Slot> slots_;
  rm::Ranges replies_;
  std::size_t settled_ = 0;
  bool has_gap_ = false;
  bool done_ = false;
};

}  // namespace

std::unique_ptr<Caller> make_reliable_caller(const Stage& stage, const CallerPlan& plan) {
  return std::make_unique<ReliableCaller>(stage, plan);
}

}  // namespace rmproxy::simulation
