// A model of an ordered WCF service, with its queue between acknowledgement and dispatch. It
// follows what Microsoft's source says, and has never been compared with a running one.
#include <deque>

#include "proxy/rm/destination.h"
#include "tests/simulation/target.h"
#include "tests/simulation/targets.h"

namespace rmproxy::simulation {
namespace {

class WcfModel final : public Target {
 public:
  using Target::Target;

  void serve(const ExchangePtr& exchange, core::Decoded request) override {
    const rm::Content& content = request.content;
    if (content.fault) return exchange->respond(accepted());
    if (const auto* wish = std::get_if<rm::CreateSequence>(&content.body)) {
      return exchange->respond(create(request, *wish));
    }
    if (const int number = letter_in(request.message);
        number != 0 && ledger_.letter(number).is_poison) {
      ledger_.letter(number).refused_by_service = true;
      return exchange->respond({.status = 413});
    }
    const auto found = sessions_.find(identifier_in(content));
    if (found == sessions_.end()) {
      return exchange->respond(rm_fault(request, rm::FaultKind::unknown_sequence));
    }
    const SessionPtr session = found->second;
    for (const rm::Acknowledgement& ack : content.acknowledgements) {
      std::erase_if(session->replies, [&](const auto& entry) {
        return entry.second.content.sequence &&
               ack.ranges.contains(entry.second.content.sequence->number);
      });
    }
    if (content.sequence) return take(session, exchange, std::move(request));
    exchange->respond(std::holds_alternative<rm::HeadersOnly>(content.body)
                          ? acknowledge(*session, request)
                          : end(*session, request));
  }

 private:
  struct Queued {
    core::Decoded request;
    http::Headers headers;
  };
  struct Session {
    std::string identifier;
    std::string offered;
    rm::Destination destination;
    std::map<rm::MessageNumber, Queued> buffer;
    rm::MessageNumber running = 0;
    rm::MessageNumber replies_numbered = 0;
    std::map<rm::MessageNumber, core::Outgoing> replies;
    std::multimap<rm::MessageNumber, ExchangePtr> held_open;
  };
  using SessionPtr = std::shared_ptr<Session>;

  bool is_one_way() const { return scenario_.asks == 0; }
  std::size_t window() const { return scenario_.habits.wcf_window; }

  http::Response create(const core::Decoded& request, const rm::CreateSequence& wish) {
    if (request.content.version != scenario_.habits.version)
      return fault_for(request, {.reason = "what?"});
    const bool is_rm10 = request.content.version == rm::Version::v1_0;
    if (is_one_way() ? wish.offer && is_rm10 : !wish.offer) {
      return rm_fault(request, rm::FaultKind::create_sequence_refused);
    }
    if (world_.strikes(scenario_.faults.service)) {
      const bool has_subcodes = request.message.payload.version == soap::Version::v1_2;
      return rm_fault(request, has_subcodes ? rm::FaultKind::connection_limit_reached
                                            : rm::FaultKind::create_sequence_refused);
    }
    rm::CreateSequenceResponse response{
        .identifier = fmt::format("urn:{}:{:04}", scenario_.target_host(), ++created_),
        .incomplete_behavior = rm::IncompleteBehavior::discard_following_first_gap};
    if (!is_one_way()) response.accept = soap::EndpointReference{address_of("target")};
    sessions_[response.identifier] = std::make_shared<Session>(
        Session{response.identifier, is_one_way() ? std::string() : wish.offer->identifier});
    return control(request, {.body = std::move(response)});
  }

  void take(const SessionPtr& session, const ExchangePtr& exchange, core::Decoded request) {
    using enum rm::Destination::Admission;
    const rm::SequenceHeader header = *request.content.sequence;
    const rm::Destination::Admission admission = session->destination.admit(header);
    if (admission != fresh && admission != duplicate) {
      return exchange->respond(rm_fault(request, rm::FaultKind::sequence_closed));
    }
    const bool is_letter = letter_in(request.message) != 0;
    const bool has_room = session->buffer.size() < window() && session->replies.size() < window();
    const bool is_early = session->destination.is_early(header.number);
    const bool fits = is_early ? is_one_way() && header.number <= next_out(*session) + window() - 1
                               : has_room || !is_letter;
    if (admission == fresh && !fits) {
      return exchange->respond(is_one_way() ? acknowledge(*session, request) : accepted());
    }
    if (admission == fresh) {
      session->destination.record(header);
      if (is_letter) session->buffer.try_emplace(header.number, request, exchange->request.headers);
      world_.after(world_.chance.between(0ms, 20ms), [this, session] { dispatch(session); });
    }
    if (const auto reply = session->replies.find(header.number); reply != session->replies.end()) {
      exchange->respond(with_acknowledgement(*session, reply->second));
    } else if (!is_one_way() &&
               (session->buffer.contains(header.number) || session->running == header.number)) {
      session->held_open.emplace(header.number, exchange);
    } else {
      exchange->respond(acknowledge(*session, request));
    }
  }

  static rm::MessageNumber next_out(const Session& session) {
    const rm::MessageNumber missing = session.destination.received().contiguous() + 1;
    return session.buffer.empty() ? missing : std::min(missing, session.buffer.begin()->first);
  }

  static bool has_queued(const Session& session) {
    return next_out(session) <= session.destination.received().contiguous();
  }

  void dispatch(const SessionPtr& session) {
    if (session->running != 0 || !has_queued(*session)) return;
    const auto entry = session->buffer.extract(session->buffer.begin());
    session->running = entry.key();
    ledger_.on_receipt(entry.mapped().request.message, entry.mapped().headers);
    const Duration work = world_.chance.between(0ms, world_.chance.pick({10ms, 10ms, 400ms}));
    world_.after(work, [this, session, request = entry.mapped().request] {
      if (world_.strikes(scenario_.faults.amnesia)) return fault(*session);
      finish(*session, request);
      dispatch(session);
    });
  }

  void finish(Session& session, const core::Decoded& request) {
    const rm::MessageNumber number = std::exchange(session.running, 0);
    core::Outgoing outcome =
        core::control_message(dialect_spoken_in(request).dialect, {.body = rm::HeadersOnly{}});
    if (request.message.body_element.name == ask) {
      outcome = reply_to(request);
      outcome.content.sequence = {session.offered, ++session.replies_numbered};
      session.replies.emplace(number, outcome);
    }
    const auto [first, last] = session.held_open.equal_range(number);
    for (auto open = first; open != last; ++open) {
      open->second->respond(with_acknowledgement(session, outcome));
    }
    session.held_open.erase(first, last);
  }

  void fault(Session& session) {
    world_.trace("a session faults, with {} in its buffer", session.buffer.size());
    session.buffer.clear();
    for (const auto& [number, open] : std::exchange(session.held_open, {})) {
      open->fail(http::Failure::Kind::unanswered);
    }
    sessions_.erase(std::string(session.identifier));
  }

  http::Response end(Session& session, const core::Decoded& request) {
    if (has_queued(session)) {
      // On a reply session, an acknowledgement with no reply is not taken for a delivery.
      require(scenario_.faults.upheavals > 0 || !is_one_way(),
              "a session was ended with acknowledged letters in its queue");
      ledger_.excuse_order();
    }
    const bool is_close = std::holds_alternative<rm::CloseSequence>(request.content.body);
    const bool is_rm10 = request.content.version == rm::Version::v1_0;
    if (!is_close && !session.destination.is_complete()) {
      fault(session);
      return rm_fault(request, rm::FaultKind::sequence_terminated);
    }
    session.destination.close();
    session.buffer.erase(session.buffer.upper_bound(session.destination.received().contiguous()),
                         session.buffer.end());
    rm::Content response{.acknowledgements = {acknowledgement(session)},
                         .body = rm::CloseSequenceResponse{session.identifier}};
    if (is_close) return control(request, std::move(response));
    response.body = rm::TerminateSequenceResponse{session.identifier};
    sessions_.erase(std::string(session.identifier));
    return is_rm10 ? accepted() : control(request, std::move(response));
  }

  rm::Acknowledgement acknowledgement(const Session& session) const {
    return {.identifier = session.identifier,
            .ranges = session.destination.received(),
            .final = session.destination.phase() != rm::Destination::Phase::open,
            .buffer_remaining = window() - session.buffer.size()};
  }

  http::Response with_acknowledgement(const Session& session, core::Outgoing message) const {
    message.content.acknowledgements.push_back(acknowledgement(session));
    return channel::to_response(message);
  }

  http::Response acknowledge(const Session& session, const core::Decoded& request) const {
    return control(request,
                   {.acknowledgements = {acknowledgement(session)}, .body = rm::HeadersOnly{}});
  }

  std::map<std::string, SessionPtr> sessions_;
  int created_ = 0;
};

}  // namespace

std::unique_ptr<Host> make_wcf_model(World& world, Ledger& ledger, const Scenario& scenario) {
  return std::make_unique<WcfModel>(world, ledger, scenario);
}

}  // namespace rmproxy::simulation
