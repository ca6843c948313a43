#include "tests/simulation/targets.h"

#include "proxy/rm/destination.h"
#include "tests/simulation/callers.h"
#include "tests/simulation/target.h"

namespace rmproxy::simulation {
namespace {

// A service with one worker, behind a gateway.
class PlainTarget final : public Target {
 public:
  using Target::Target;

  void serve(const ExchangePtr& exchange, core::Decoded request) override {
    require(!request.content.version, "a plain service was sent an RM header");
    if (world_.strikes(scenario_.faults.service / 5)) go_down();
    if (is_down()) {
      exchange->respond({.status = 502});
      return;
    }
    if (std::optional<http::Response> refusal = refusal_of(request)) {
      exchange->respond(std::move(*refusal));
      return;
    }
    ledger_.on_receipt(request.message, exchange->request.headers);
    const Duration work =
        world_.chance.between(0ms, world_.strikes(scenario_.faults.service) ? 2000ms : 20ms);
    const std::optional<soap::EndpointReference>& address = request.message.addressing.reply_to;
    free_at_ = std::max(free_at_, world_.now()) + work;
    http::Response response = accepted();
    if (world_.strikes(scenario_.faults.service / 6)) {
      world_.at(free_at_, [exchange] { exchange->fail(http::Failure::Kind::unanswered); });
      return;
    }
    if (world_.strikes(scenario_.faults.service / 2)) {
      response = mishap_after(ledger_.letter(letter_in(request.message)));
    } else if (request.message.body_element.name != ask) {
      if (world_.chance.percent(20)) response = with_body("OK\n");
    } else if (address && soap::kind_of(address->address) == soap::AddressKind::url) {
      call_back(request_to(address->address, reply_to(request)));
    } else {
      response = channel::to_response(reply_to(request));
    }
    world_.at(free_at_, [exchange, response] { exchange->respond(response); });
  }

  void serve_probe(const ExchangePtr& exchange) override {
    exchange->respond({.status = is_down() ? 502 : 405});
  }

 private:
  bool is_down() const { return world_.now() < down_until_; }
  void go_down() { down_until_ = world_.now() + world_.chance.between(10ms, 3000ms); }

  // The letter has run, and the answer does not say so.
  http::Response mishap_after(Letter& letter) {
    const int status = world_.chance.pick({200, 500, 502, 502, 503, 504});
    if (status == 200) return with_body("<s:Envelope xmlns:s='urn:cut'><s:Bo");
    if (status == 500 || status == 504) return {.status = status};
    ledger_.on_gateway_failure(letter);
    if (world_.chance.percent(50)) go_down();
    return {.status = status, .headers = {{"Server", "envoy"}}};
  }

  void call_back(const http::Request& reply) {
    world_.after(world_.chance.between(1ms, 300ms), [this, reply] {
      world_.send("target", reply, [this, reply](const channel::Unpacked& answer) {
        if (answer.response.status != 202) call_back(reply);
      });
    });
  }

  Instant free_at_{};
  Instant down_until_{};
};

class ReliableTarget final : public Target {
 public:
  using Target::Target;

  void serve(const ExchangePtr& exchange, core::Decoded request) override {
    if (world_.strikes(scenario_.faults.amnesia)) forget();
    exchange->respond(answer(exchange->request.headers, request));
  }

 private:
  using Early = TargetHabits::Early;
  struct Sequence {
    std::string offered;
    rm::Destination destination;
    std::map<rm::MessageNumber, std::pair<core::Decoded, http::Headers>> held;
    std::map<rm::MessageNumber, core::Outgoing> replies;
  };

  const TargetHabits& habits() const { return scenario_.habits; }

  void forget() {
    world_.trace("the target forgets its sequences");
    for (auto& [identifier, sequence] : sequences_) end(sequence);
    sequences_.clear();
  }

  void end(Sequence& sequence) {
    sequence.destination.close();
    if (habits().early != Early::holds_and_promises || sequence.held.empty()) return;
    ledger_.excuse_order();
    deliver(sequence, rm::max_message_number);
  }

  void deliver(Sequence& sequence, rm::MessageNumber up_to) {
    while (!sequence.held.empty() && sequence.held.begin()->first <= up_to) {
      const auto entry = sequence.held.extract(sequence.held.begin());
      const auto& [request, headers] = entry.mapped();
      ledger_.on_receipt(request.message, headers);
      if (request.message.body_element.name != ask) continue;
      core::Outgoing reply = reply_to(request);
      reply.content.sequence = {sequence.offered, sequence.replies.size() + 1};
      sequence.replies.emplace(entry.key(), std::move(reply));
    }
  }

  http::Response create(const core::Decoded& request, const rm::CreateSequence& wish) {
    if (request.content.version != habits().version) return fault_for(request, {.reason = "what?"});
    if (world_.strikes(scenario_.faults.service)) {
      return rm_fault(request, rm::FaultKind::connection_limit_reached);
    }
    rm::CreateSequenceResponse response{
        .identifier = fmt::format("urn:{}:{:04}", scenario_.target_host(), ++created_)};
    if (habits().early == Early::holds_and_promises) {
      response.incomplete_behavior = rm::IncompleteBehavior::no_discard;
    }
    if (habits().declares_discard) {
      response.incomplete_behavior = rm::IncompleteBehavior::discard_following_first_gap;
    }
    if (wish.offer) response.accept = soap::EndpointReference{address_of("target")};
    sequences_[response.identifier].offered = wish.offer ? wish.offer->identifier : std::string();
    return control(request, {.body = std::move(response)});
  }

  http::Response answer(const http::Headers& headers, const core::Decoded& request) {
    const rm::Content& content = request.content;
    if (content.fault) return accepted();
    if (const auto* wish = std::get_if<rm::CreateSequence>(&content.body)) {
      return create(request, *wish);
    }
    const std::string identifier = identifier_in(content);
    const auto found = sequences_.find(identifier);
    if (found == sequences_.end()) return rm_fault(request, rm::FaultKind::unknown_sequence);
    Sequence& sequence = found->second;
    if (content.sequence) return take(sequence, headers, request);

    rm::Content response{.body = rm::HeadersOnly{}};
    if (std::holds_alternative<rm::HeadersOnly>(content.body))
      return acknowledge(sequence, request);
    end(sequence);
    response.acknowledgements.push_back(acknowledgement(sequence, request));
    if (std::holds_alternative<rm::CloseSequence>(content.body)) {
      response.body = rm::CloseSequenceResponse{identifier};
      return control(request, std::move(response));
    }
    sequences_.erase(found);
    if (habits().version == rm::Version::v1_1) {
      response.body = rm::TerminateSequenceResponse{identifier};
    } else if (!habits().acknowledges_only_at_end) {
      return accepted();
    }
    return control(request, std::move(response));
  }

  http::Response take(Sequence& sequence, const http::Headers& headers,
                      const core::Decoded& request) {
    using enum rm::Destination::Admission;
    const rm::SequenceHeader& header = *request.content.sequence;
    const rm::Destination::Admission admission = sequence.destination.admit(header);
    if (admission != fresh && admission != duplicate) {
      return rm_fault(request, rm::FaultKind::sequence_terminated);
    }
    if (admission == fresh) {
      if (habits().early == Early::drops && sequence.destination.is_early(header.number)) {
        return accepted();
      }
      if (letter_in(request.message) != 0) {
        if (std::optional<http::Response> refusal = refusal_of(request)) return *refusal;
        sequence.held.try_emplace(header.number, request, headers);
      }
      sequence.destination.record(header);
      deliver(sequence, sequence.destination.received().contiguous());
    }
    if (request.message.body_element.name != ask) return acknowledge(sequence, request);
    const auto reply = sequence.replies.find(header.number);
    if (reply == sequence.replies.end()) return accepted();
    if (admission == duplicate && !habits().replays) return accepted();
    core::Outgoing numbered = reply->second;
    numbered.content.acknowledgements.push_back(acknowledgement(sequence, request));
    return channel::to_response(numbered);
  }

  static rm::Acknowledgement acknowledgement(const Sequence& sequence,
                                             const core::Decoded& request) {
    return {.identifier = identifier_in(request.content),
            .ranges = sequence.destination.received(),
            .final = sequence.destination.phase() != rm::Destination::Phase::open};
  }

  http::Response acknowledge(const Sequence& sequence, const core::Decoded& request) {
    if (habits().acknowledges_only_at_end) return accepted();
    rm::Acknowledgement ack = acknowledgement(sequence, request);
    if (world_.strikes(scenario_.faults.amnesia / 2)) ack.ranges.add({1, 1000});
    if (world_.strikes(scenario_.faults.amnesia)) ack.buffer_remaining = 0;
    return control(request, {.acknowledgements = {std::move(ack)}, .body = rm::HeadersOnly{}});
  }

  std::map<std::string, Sequence> sequences_;
  int created_ = 0;
};

}  // namespace

std::unique_ptr<Host> make_target(World& world, Ledger& ledger, const Scenario& scenario) {
  if (scenario.last_endpoint().send == core::Send::plain) {
    return std::make_unique<PlainTarget>(world, ledger, scenario);
  }
  if (scenario.habits.is_wcf) return make_wcf_model(world, ledger, scenario);
  return std::make_unique<ReliableTarget>(world, ledger, scenario);
}

}  // namespace rmproxy::simulation
