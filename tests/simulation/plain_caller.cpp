// Sends its letters one after another, and sends one again only where that is said to be safe.
#include <set>

#include "proxy/channel/receiving.h"
#include "proxy/core/destination/tickets.h"
#include "tests/simulation/callers.h"
#include "tests/simulation/letters.h"

namespace rmproxy::simulation {
namespace {

using Key = CallerPlan::Key;
using Reply = CallerPlan::Reply;

class PlainCaller final : public Caller, public Host, private Stage {
 public:
  PlainCaller(const Stage& stage, const CallerPlan& plan) : Stage(stage), plan_(plan) {
    world.add_host(plan_.name, *this);
    go_on();
  }

  bool is_done() const override {
    // A reply that its callback never took is the operator's.
    const auto is_given_up = [this](int number) { return ledger.letter(number).seen_by_operator; };
    return written_ > plan_.letters && tickets_ == 0 && std::ranges::all_of(expected_, is_given_up);
  }

  void serve(const ExchangePtr& exchange, core::Decoded callback) override {
    const int number = letter_in(callback.message.addressing.relates_to);
    require(number != 0 && ledger.letter(number).caller == plan_.name,
            "{} was called back about a letter that is not its own", plan_.name);
    ledger.on_outcome(ledger.letter(number), &callback.message);
    expected_.erase(number);
    exchange->respond(accepted());
  }

 private:
  void go_on() {
    if (++written_ > plan_.letters) return;
    const Duration pause = world.chance.percent(60) ? 2ms : scenario.storm / plan_.letters;
    world.after(world.chance.between(1ms, pause),
                [this] { send(ledger.write_letter(plan_.name)); });
  }

  void send(Letter& letter) {
    core::Outgoing message =
        letter_message(plan_.dialect, letter.is_ask ? ask : tell, letter.number);
    const std::string key = fmt::format("urn:key:~{}~", letter.number);
    message.addressed = plan_.key == Key::message_id;
    message.message_id = key;
    if (plan_.reply == Reply::callback && letter.is_ask) message.reply_to = address_of(plan_.name);

    http::Request request = request_to(address_of(proxy.name()), message);
    if (plan_.key == Key::idempotency_key) request.headers.push_back({"Idempotency-Key", key});
    if (plan_.reply == Reply::ticket) request.headers.push_back({"Prefer", "respond-async"});
    if (world.strikes(scenario.faults.caller)) request.timeout = world.chance.between(5ms, 300ms);
    world.send(plan_.name, std::move(request),
               [this, &letter](const channel::Unpacked& answer) { on_answer(letter, answer); });
  }

  void on_answer(Letter& letter, const channel::Unpacked& answer) {
    const int status = answer.response.status;
    const soap::Message* message = answer.decoded ? &answer.decoded->message : nullptr;
    const std::string reason = message != nullptr && message->fault ? message->fault->reason : "";
    const bool never_arrived = answer.failure
                                   ? answer.failure->kind == http::Failure::Kind::not_sent
                                   : status == 404 || reason.ends_with("send it again later");
    const bool is_unknown = answer.failure || reason.starts_with("outcome unknown");
    if (never_arrived || (is_unknown && plan_.key != Key::none)) {
      if (is_unknown && plan_.reply == Reply::callback) letter.resent_past_callback = true;
      if (++tries_ < max_tries || !letter.is_ask) {
        world.after(world.chance.between(20ms, 400ms), [this, &letter] { send(letter); });
        return;
      }
    }
    tries_ = 0;

    const std::string_view location = http::find(answer.response.headers, "Location");
    if (status == 202 && !location.empty()) {
      on_accepted(letter);
    } else if (!never_arrived && !is_unknown) {
      require(letter.is_ask, "one-way letter {} was answered with {}", letter.number, status);
      if (message != nullptr || status == 202) ledger.on_outcome(letter, message);
    }
    if (location.starts_with("http://" + proxy.name())) {
      ++tickets_;
      follow(letter, std::string(location.substr(location.rfind('/') + 1)));
    }
    go_on();
  }

  void on_accepted(Letter& letter) {
    ledger.on_accepted(letter);
    if (letter.is_ask && plan_.reply == Reply::callback && !letter.replied &&
        !letter.told_failure && has_contract()) {
      expected_.insert(letter.number);
    }
  }

  // Only then is a callback sure to come.
  bool has_contract() const {
    return std::ranges::none_of(scenario.proxies, [](const core::Settings& settings) {
      return settings.endpoints.front()->operations.empty();
    });
  }

  // Asks until there is an outcome. A crash loses the question.
  void follow(Letter& letter, const std::string& ticket) {
    if (answered_.contains(letter.number)) return;
    world.after(700ms, [this, &letter, ticket] { follow(letter, ticket); });
    proxy.with_core([&](core::Parts& parts) {
      parts.tickets.look_up(ticket, [this, &letter](const auto& status) {
        if (status && status->outcome == core::TicketStatus::Outcome::pending) return;
        if (!answered_.insert(letter.number).second) return;
        --tickets_;
        const bool is_promised = letter.is_ask || plan_.reply == Reply::ticket;
        require(status || !is_promised, "the ticket of letter {} is unknown", letter.number);
        if (status) on_ticket(letter, *status);
      });
    });
  }

  void on_ticket(Letter& letter, const core::TicketStatus& status) {
    world.trace("the ticket of letter {} has outcome {}", letter.number,
                static_cast<int>(status.outcome));
    if (!letter.is_ask) {
      require(status.outcome != core::TicketStatus::Outcome::not_delivered ||
                  letter.receipts == 0 || letter.retried_by_operator,
              "letter {} arrived, yet its ticket says that it did not", letter.number);
      return;
    }
    if (!status.response) {
      ledger.on_outcome(letter, nullptr);
      return;
    }
    const channel::Unpacked answer =
        channel::unpack(as_received(channel::response_to_ticket(*status.response)), soap::Limits{});
    if (answer.decoded) ledger.on_outcome(letter, &answer.decoded->message);
    letter.told_failure = letter.told_failure || answer.response.status >= 400;
  }

  static constexpr int max_tries = 20;  // A key brings the same refusal each time.
  const CallerPlan& plan_;
  int written_ = 0;
  int tries_ = 0;
  int tickets_ = 0;
  std::set<int> answered_;
  std::set<int> expected_;
};

}  // namespace

std::unique_ptr<Caller> make_plain_caller(const Stage& stage, const CallerPlan& plan) {
  return std::make_unique<PlainCaller>(stage, plan);
}

}  // namespace rmproxy::simulation
