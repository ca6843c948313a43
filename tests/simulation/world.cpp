#include "tests/simulation/world.h"

#include <algorithm>

#include "tests/simulation/letters.h"

namespace rmproxy::simulation {
namespace {

using Failure = http::Failure::Kind;

constexpr int max_events_in_an_instant = 5000;

std::string describe(const core::Decoded& decoded) {
  const rm::Content& content = decoded.content;
  const std::string& action = decoded.message.action;
  const auto brief = [](std::string_view id) { return id.substr(std::max<int>(id.size(), 4) - 4); };
  std::string text = action.substr(action.find_last_of("/:") + 1);
  if (const int letter = letter_in(decoded.message)) text += fmt::format(" letter {}", letter);
  if (const auto* made = std::get_if<rm::CreateSequenceResponse>(&content.body)) {
    text += fmt::format(" {}", brief(made->identifier));
  }
  if (content.sequence) {
    text += fmt::format(" {}#{}", brief(content.sequence->identifier), content.sequence->number);
  }
  for (const rm::Acknowledgement& ack : content.acknowledgements) {
    text += fmt::format(" ack {}[{}]{}", brief(ack.identifier), ack.ranges.to_string(),
                        ack.final ? " final" : "");
  }
  return decoded.message.fault ? text + " " + decoded.message.fault->reason : text;
}

}  // namespace

std::uint64_t Chance::next() {
  std::uint64_t mixed = state_ += 0x9E3779B97F4A7C15U;
  mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9U;
  mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EBU;
  return mixed ^ mixed >> 31;
}

Exchange::Exchange(World& world, std::string from, http::Request request, Done done)
    : from(std::move(from)), request(std::move(request)), world_(world), done_(std::move(done)) {}

void Exchange::respond(http::Response response) {
  on_hangup = {};
  if (loses_response_ || world_.strikes(world_.network_faults)) {
    world_.trace("{} <- {}: a response {} is lost", from, request.url->host, response.status);
    break_later();
    return;
  }
  world_.after(world_.latency(), [self = shared_from_this(), response = std::move(response)] {
    self->finish(as_received(response));
  });
}

void Exchange::fail(Failure kind) {
  hang_up_server();
  finish(http::Failure{kind, "the network failed"});
}

// A real silence would last for the whole timeout, which only makes the run longer.
void Exchange::break_later() {
  const bool is_silent = world_.chance.percent(25);
  world_.after(world_.chance.between(1ms, is_silent ? 3000ms : 50ms),
               [self = shared_from_this(), is_silent] {
                 self->fail(is_silent ? Failure::timed_out : Failure::unanswered);
               });
}

void Exchange::hang_up() {
  done_ = {};
  hang_up_server();
}

void Exchange::hang_up_server() {
  if (on_hangup) world_.after(world_.latency(), std::exchange(on_hangup, {}));
}

void Exchange::finish(http::Exchanged outcome) {
  if (is_over()) return;
  const bool is_down = outcome ? outcome->status == 502 : outcome.error().kind == Failure::not_sent;
  if (request.method == "GET" && is_down) ++world_.times_found_down[request.url->host];
  if (world_.is_tracing()) trace(channel::unpack(outcome, soap::Limits{}));
  std::exchange(done_, {})(std::move(outcome));
}

void Exchange::trace(const channel::Unpacked& answer) const {
  world_.trace("{} <- {}: {} {}", from, request.url->host,
               !answer.failure                             ? std::to_string(answer.response.status)
               : answer.failure->kind == Failure::not_sent ? "not sent"
                                                           : "unanswered",
               answer.decoded ? describe(*answer.decoded) : "");
}

void World::at(Instant time, std::function<void()> event) {
  events_.emplace(std::max(time, now_), std::move(event));
}

void World::run_until(Instant time) {
  int in_this_instant = 0;
  while (!events_.empty() && events_.begin()->first <= time) {
    const auto event = events_.extract(events_.begin());
    in_this_instant = std::exchange(now_, event.key()) == event.key() ? in_this_instant + 1 : 0;
    require(in_this_instant < max_events_in_an_instant, "a busy loop lets no time pass");
    event.mapped()();
  }
  now_ = time;
}

Duration World::latency() { return chance.between(1ms, strikes(network_faults) ? 400ms : 6ms); }

ExchangePtr World::transmit(const std::string& from, http::Request request, Exchange::Done done) {
  auto exchange = std::make_shared<Exchange>(*this, from, std::move(request), std::move(done));
  after(latency(), [this, exchange] { arrive(exchange); });
  after(exchange->request.timeout, [waiting = std::weak_ptr(exchange)] {
    if (const ExchangePtr late = waiting.lock()) late->fail(Failure::timed_out);
  });
  return exchange;
}

void World::send(const std::string& from, http::Request request, Answered done) {
  transmit(from, std::move(request), [done = std::move(done)](http::Exchanged outcome) {
    done(channel::unpack(std::move(outcome), soap::Limits{}));
  });
}

void World::arrive(const ExchangePtr& exchange) {
  const http::Request& request = exchange->request;
  Host& host = *hosts_.at(request.url->host);
  if (!host.is_listening() || now_ < cut_until_[request.url->host] || strikes(network_faults)) {
    exchange->fail(Failure::not_sent);
    return;
  }
  if (strikes(network_faults)) {
    trace("{} -> {}: a request is lost", exchange->from, request.url->host);
    exchange->break_later();
    return;
  }
  if (request.method == "GET") {
    require(join(request.body).empty(), "{} sent a probe with a body", exchange->from);
    trace("{} -> {}: a probe", exchange->from, request.url->host);
    host.serve_probe(exchange);
    return;
  }
  auto decoded = channel::unpack(request.headers, Bytes(join(request.body)), soap::Role::request,
                                 soap::Limits{});
  require(static_cast<bool>(decoded), "{} sent a message that cannot be read", exchange->from);
  const bool can_straggle = decoded->content.version.has_value();
  if (can_straggle && !exchange->is_over() && strikes(network_faults)) {
    // Its sender gives up on it, and yet it arrives: late, out of order, and perhaps as a repeat.
    exchange->fail(Failure::unanswered);
    after(chance.between(1ms, 1000ms), [this, exchange] { arrive(exchange); });
    return;
  }
  // A plain message has no number, so nothing could keep a straggler in its place.
  if (!can_straggle && exchange->is_over()) return;

  ++exchanges;
  if (tracing_) {
    trace("{} -> {}: {}{}", exchange->from, request.url->host, describe(*decoded),
          is_flagged(request.headers) ? " flagged" : "");
  }
  if (strikes(network_faults)) {
    exchange->loses_response_ = true;
    exchange->break_later();
  }
  tap(*exchange, *decoded);
  host.serve(exchange, std::move(*decoded));
}

std::shared_ptr<const Url> url_of(const std::string& text) {
  return std::make_shared<const Url>(*Url::parse(text));
}

http::ReceivedResponse as_received(const http::Response& response) {
  return {response.status, response.headers, Bytes(join(response.body))};
}

}  // namespace rmproxy::simulation
