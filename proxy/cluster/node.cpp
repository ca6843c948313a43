#include "proxy/cluster/node.h"

#include <fmt/core.h>

#include <algorithm>

#include "proxy/channel/rendering.h"
#include "proxy/core/runtime/identifiers.h"
#include "store/sqlite/database.h"

namespace rmproxy::cluster {
namespace {

constexpr Duration parking_time{3000};
constexpr Duration parking_retry{50};
constexpr Duration operator_timeout{3000};
constexpr Duration beyond_reply_timeout{120'000};
// Until the others have seen that this node has left, they may still relay to it.
constexpr Duration lingering_time{600};

// Last in a relayed request, so that the owner need not work the endpoint out again.
constexpr std::string_view endpoint_header = "Rmproxy-Relayed-For";

constexpr std::string_view store_is_away = "the proxy's store is unavailable; ask again later";

std::string host_of(const std::string& listen) { return listen.substr(0, listen.rfind(':')); }

}  // namespace

struct Node::Journey {
  http::ReceivedRequest request;
  std::shared_ptr<net::Responder> responder;
  std::string endpoint;
  bool is_for_ticket = false;
  engine::SteadyTime give_up_at = std::chrono::steady_clock::now() + parking_time;

  void refuse(std::string_view reason) const {
    responder->respond(
        channel::refusal(503, std::string(reason), channel::soap_version_in(request.headers)));
  }
  void refuse_for_now(std::string_view cause) const {
    refuse(fmt::format("not delivered, unless it was accepted before: {}; send it again later",
                       cause));
  }
};

Result<std::unique_ptr<Node>> Node::create(net::Loop& loop, const Options& options) {
  if (options.store_url.empty()) return std::unique_ptr<Node>();
  if (store::has_sqlite_store(options.store_path)) {
    return Error{fmt::format(
        "{} holds a SQLite store, whose messages would be left behind; run 'rmproxy store "
        "migrate', or set another [store] path",
        options.store_path.string())};
  }
  auto node = std::make_unique<Node>(loop, options);
  const std::string& given = options.cluster.listen;
  const std::string listen = given.empty() ? host_of(options.listen) + ":0" : given;
  const Result<std::uint16_t> port = node->relay_.listen(listen, options);
  if (!port) return port.error();
  node->host_ = host_of(listen);
  node->port_ = *port;
  return node;
}

Node::Node(net::Loop& loop, const Options& options)
    : loop_(loop),
      given_address_(options.cluster.address),
      retry_(loop),
      lingering_(loop),
      relay_(loop, options, std::bind_front(&Node::on_relayed, this)),
      leases_(loop, options, std::bind_front(&Node::address_as_seen, this),
              [this] { on_change(); }) {}

std::string Node::address_as_seen(const std::string& own_ip) const {
  if (!given_address_.empty()) return given_address_;
  std::string host = host_;
  if (host == "0.0.0.0" || host == "[::]") {
    host = own_ip.find(':') == std::string::npos ? own_ip : '[' + own_ip + ']';
  }
  return fmt::format("{}:{}", host.empty() ? "localhost" : host, port_);
}

void Node::attach(engine::Runner& runner, engine::FrontDoor& door) {
  runner_ = &runner;
  door_ = &door;
  leases_.attach(runner);
}

void Node::configure(const core::Settings& settings) {
  for (const auto& endpoint : settings.endpoints) {
    longest_exchange_ = std::max(longest_exchange_, endpoint->reply_timeout + beyond_reply_timeout);
  }
  leases_.configure(settings);
}

void Node::on_enrolled(const store::Snapshot& snapshot) {
  relay_.enrol(snapshot.epoch, snapshot.facts.at("secret"));
  leases_.on_enrolled(snapshot.epoch);
}

void Node::leave(std::function<void()> done) {
  leases_.leave([this, done = std::move(done)] {
    lingering_.set(roster().members.size() > 1 ? lingering_time : Duration(0), done);
  });
}

void Node::on_change() {
  {
    const std::lock_guard lock(mutex_);
    open_ = leases_.served();
    std::erase_if(open_, [&](const std::string& name) { return !leases_.is_open_for(name); });
  }
  relay_.follow(roster());
}

bool Node::is_open_for(std::string_view endpoint) const {
  const std::lock_guard lock(mutex_);
  return open_.contains(endpoint);
}

const store::Member* Node::holder_of(std::string_view endpoint) const {
  const auto lease = roster().holders.find(endpoint);
  if (lease == roster().holders.end()) return nullptr;
  const auto member = std::ranges::find(roster().members, lease->second, &store::Member::epoch);
  return member == roster().members.end() ? nullptr : &*member;
}

void Node::route(http::ReceivedRequest request, std::shared_ptr<net::Responder> responder) {
  engine::Concern concern = door_->concern_of(request);
  if (concern.ticket.empty() && (concern.endpoint.empty() || is_open_for(concern.endpoint))) {
    door_->handle(std::move(request), std::move(responder));
    return;
  }
  auto journey = std::make_shared<Journey>(
      Journey{std::move(request), std::move(responder), std::move(concern.endpoint)});
  loop_.dispatch([this, journey = std::move(journey), ticket = std::move(concern.ticket)] {
    ticket.empty() ? send_on(journey) : find_endpoint(journey, ticket);
  });
}

void Node::find_endpoint(const JourneyPtr& journey, const std::string& ticket) {
  if (leases_.is_down()) return journey->refuse(store_is_away);
  const store::DeliveryId id = core::id_in_ticket(ticket).value_or(store::DeliveryId{});
  journey->is_for_ticket = true;
  runner_->with_database([this, journey, id, asked_in = epoch()](store::Database& database) {
    try {
      journey->endpoint = dynamic_cast<store::SharedDatabase&>(database).endpoint_of(id);
      loop_.post([this, journey] { send_on(journey); });
    } catch (const store::Failure& failure) {
      journey->refuse(store_is_away);
      // A node that holds nothing has no commit to find the connection broken.
      loop_.post([this, asked_in, cause = std::string(failure.what())] {
        if (asked_in == epoch() && leases_.is_open()) runner_->fail(cause);
      });
    }
  });
}

// The holder of an endpoint that its configuration lacks can still answer for tickets.
bool Node::can_take(std::string_view endpoint, bool is_for_ticket) const {
  return leases_.is_open_for(endpoint) && runner_->has_lease() &&
         (is_for_ticket ? leases_.held() : leases_.served()).contains(endpoint);
}

void Node::send_on(const JourneyPtr& journey) {
  const store::Member* owner = holder_of(journey->endpoint);
  if (journey->endpoint.empty() || can_take(journey->endpoint, journey->is_for_ticket)) {
    door_->handle(std::move(journey->request), journey->responder);
  } else if (leases_.is_down()) {
    journey->refuse_for_now("the proxy's store is unavailable");
  } else if (owner != nullptr && owner->epoch != epoch()) {
    relay(journey, *owner);
  } else {
    park(journey);
  }
}

void Node::relay(const JourneyPtr& journey, const store::Member& owner) {
  http::Headers& headers = journey->request.headers;
  headers.push_back({std::string(endpoint_header), journey->endpoint});
  const Relay::Serial serial =
      relay_.send(owner, journey->is_for_ticket ? Sender::ticket_holder : Sender::partner,
                  journey->request, longest_exchange_, [this, journey](Relayed relayed) {
                    if (relayed) return journey->responder->respond(std::move(*relayed));
                    if (relayed.error() == Miss::not_taken) return park(journey);
                    journey->responder->respond(channel::outcome_unknown(
                        "the node that serves this endpoint was lost",
                        channel::soap_version_in(journey->request.headers)));
                  });
  headers.pop_back();
  journey->responder->on_hangup([this, serial] { relay_.pass_on_hangup(serial); });
}

void Node::park(const JourneyPtr& journey) {
  if (std::chrono::steady_clock::now() >= journey->give_up_at) {
    return journey->refuse_for_now("no node serves this endpoint just now");
  }
  parked_.push_back(journey);
  if (parked_.size() > 1) return;
  retry_.set(parking_retry, [this] {
    for (const JourneyPtr& waiting : std::exchange(parked_, {})) send_on(waiting);
  });
}

bool Node::on_relayed(Sender sender, http::ReceivedRequest& request,
                      const std::shared_ptr<net::Responder>& responder) {
  if (sender == Sender::operator_call) {
    if (operators_) operators_(std::move(request), responder);
    return operators_ != nullptr;
  }
  if (request.headers.empty() ||
      !can_take(request.headers.back().value, sender == Sender::ticket_holder))
    return false;
  request.headers.pop_back();
  door_->handle(std::move(request), responder);
  return true;
}

void Node::ask(const store::Member& member, const http::ReceivedRequest& request,
               std::function<void(Relayed)> done) {
  relay_.send(member, Sender::operator_call, request, operator_timeout, std::move(done));
}

}  // namespace rmproxy::cluster
