// A relayed request is a POST to /FROM/TO/SERIAL/SENDER with the same body. Its headers, and its
// response's, travel under a prefix, so that they mean nothing to the connection between the nodes.
#include "proxy/cluster/relay.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/log.h"

namespace rmproxy::cluster {
namespace {

constexpr int not_taken_status = 0;
constexpr Duration hangup_timeout{5000};
// A node that has left the roster may still have a last response, or request, on its way.
constexpr Duration farewell{1000};

constexpr std::size_t max_early_hangups = 1 << 14;
constexpr std::string_view prefix = "Via-";

// Room for a body that grew as JSON.
std::size_t largest_body(const Options& options) {
  return 2 * options.core.limits.message.max_message_size + (1 << 20);
}

// Room for the prefixes, and for what the proxy adds.
std::size_t largest_head(const Options& options) {
  return 3 * options.core.limits.max_http_header_size + (1 << 17);
}

http::Headers wrap(http::Headers own, const http::Headers& carried) {
  for (const auto& [name, value] : carried) own.push_back({std::string(prefix) + name, value});
  return own;
}

http::Headers unwrap(const http::Headers& headers) {
  http::Headers carried;
  for (const auto& [name, value] : headers) {
    if (name.starts_with(prefix)) carried.push_back({name.substr(prefix.size()), value});
  }
  return carried;
}

// The subject ends in a dot, since it may end in a space that HTTP would trim.
http::Headers head_of(const http::ReceivedRequest& request) {
  return wrap({{"Method", request.method},
               {"Target", request.target},
               {"Peer", request.peer_address},
               {"Scheme", request.tls ? "https" : "http"},
               {"Subject", request.client_certificate + '.'}},
              request.headers);
}

http::ReceivedRequest request_in(const http::ReceivedRequest& outer) {
  const auto field = [&](auto name) { return std::string(http::find(outer.headers, name)); };
  const std::string subject = field("Subject");
  return {.method = field("Method"),
          .target = field("Target"),
          .headers = unwrap(outer.headers),
          .body = outer.body,
          .peer_address = field("Peer"),
          .tls = field("Scheme") == "https",
          .client_certificate = subject.substr(0, subject.size() - 1)};
}

Relayed outcome_of(const http::Exchanged& exchanged) {
  if (!exchanged) {
    log::warning({}, "another node is out of reach: {}", exchanged.error().cause);
    const bool was_sent = exchanged.error().kind != http::Failure::Kind::not_sent;
    return was_sent ? Miss::outcome_unknown : Miss::not_taken;
  }
  const auto status = parse_integer<int>(http::find(exchanged->headers, "Status"));
  if (!status) return Miss::outcome_unknown;
  if (*status == not_taken_status) return Miss::not_taken;
  http::Response response{*status, unwrap(exchanged->headers)};
  if (!exchanged->body.empty()) response.body.push_back(exchanged->body);
  return response;
}

struct Label {
  store::Epoch from{};
  store::Epoch to{};
  Relay::Serial serial = 0;
  Sender sender{};

  std::string path() const {
    return fmt::format("/{}/{}/{}/{}", static_cast<std::int64_t>(from),
                       static_cast<std::int64_t>(to), serial, static_cast<int>(sender));
  }

  static Label parse(std::string_view path) {
    std::array<std::int64_t, 4> numbers{};
    for (std::int64_t& number : numbers) {
      path.remove_prefix(std::min<std::size_t>(1, path.size()));
      const std::string_view digits = path.substr(0, path.find('/'));
      number = parse_integer<std::int64_t>(digits).value_or(0);
      path.remove_prefix(digits.size());
    }
    return {store::Epoch{numbers[0]}, store::Epoch{numbers[1]},
            static_cast<Relay::Serial>(numbers[2]), static_cast<Sender>(numbers[3])};
  }
};

}  // namespace

// The sender hangs up when its node says so, or when that node's own connection ends.
class Relay::WayBack final : public net::Responder, public std::enable_shared_from_this<WayBack> {
 public:
  WayBack(Relay& relay, const Label& label, std::shared_ptr<net::Responder> outer)
      : relay_(relay), label_(label), outer_(std::move(outer)) {}

  void respond(http::Response response) override {
    outer_->respond(
        {.headers = wrap({{"Status", std::to_string(response.status)}}, response.headers),
         .body = std::move(response.body)});
    relay_.loop_.dispatch([self = shared_from_this()] {
      self->responded_ = true;
      self->handler_ = nullptr;
      const auto peer = self->relay_.peers_.find(self->label_.from);
      if (peer != self->relay_.peers_.end()) peer->second.open.erase(self->label_.serial);
    });
  }

  void on_hangup(std::function<void()> handler) override {
    relay_.loop_.dispatch([self = shared_from_this(), handler = std::move(handler)] {
      self->handler_ = handler;
      if (self->hung_up_) return self->relay_.loop_.post([self] { self->hang_up(); });
      self->outer_->on_hangup([weak = self->weak_from_this()] {
        if (const auto waiting = weak.lock()) waiting->hang_up();
      });
    });
  }

  void hang_up() {
    hung_up_ = true;
    if (handler_ && !responded_) std::exchange(handler_, nullptr)();
  }

 private:
  Relay& relay_;
  const Label label_;
  const std::shared_ptr<net::Responder> outer_;
  std::function<void()> handler_;
  bool hung_up_ = false;
  bool responded_ = false;
};

Relay::Relay(net::Loop& loop, const Options& options, Handler handler)
    : loop_(loop),
      handler_(std::move(handler)),
      client_(loop, {.max_header_size = largest_head(options),
                     .max_body_size = largest_body(options),
                     .connect_timeout = Duration(1500)}) {}

Result<std::uint16_t> Relay::listen(const std::string& address, const Options& options) {
  auto server = net::Server::listen(
      loop_,
      {.listen = address,
       .tls = {.shared_key = ""},  // Nobody gets in until this node has enrolled.
       .max_header_size = largest_head(options),
       .max_body_size = largest_body(options),
       .max_connections = options.core.limits.max_connections},
      [this](http::ReceivedRequest request, std::shared_ptr<net::Responder> responder) {
        loop_.dispatch([this, request = std::move(request), responder = std::move(responder)] {
          receive(request, responder);
        });
      });
  if (!server) return server.error();
  server_ = std::move(*server);
  return server_->port();
}

void Relay::enrol(store::Epoch epoch, const std::string& secret) {
  epoch_ = epoch;
  transport_ = std::make_shared<const http::Transport>(http::Transport{.shared_key = secret});
  (void)server_->reload_tls({.shared_key = secret});  // It reads no file, so it cannot fail.
}

void Relay::follow(const store::Roster& roster) {
  const auto now = std::chrono::steady_clock::now();
  for (const store::Member& member : roster.members) last_seen_[member.epoch] = now;
  if (std::erase_if(last_seen_, [&](const auto& seen) { return seen.second + farewell < now; }) >
      0) {
    std::erase_if(peers_, [&](const auto& peer) { return !last_seen_.contains(peer.first); });
  }
  std::vector<Serial> abandoned;
  for (const auto& [serial, sent] : sent_) {
    if (!last_seen_.contains(sent.to.epoch)) abandoned.push_back(serial);
  }
  for (const Serial serial : abandoned) finish(serial, Miss::outcome_unknown);
}

Relay::Serial Relay::send(const store::Member& to, Sender sender,
                          const http::ReceivedRequest& request, Duration timeout,
                          std::function<void(Relayed)> done) {
  const Serial serial = ++last_serial_;
  sent_.emplace(serial, Sent{{to.epoch, to.address},
                             std::move(done),
                             std::string(http::find(request.headers, http::tie_header))});
  const std::string path = Label{epoch_, to.epoch, serial, sender}.path();
  Result<Url> url = Url::parse("https://" + to.address + path);
  if (!url || !transport_) {
    loop_.post([this, serial] { finish(serial, Miss::not_taken); });
    return serial;
  }
  client_.send({.url = std::make_shared<const Url>(std::move(*url)),
                .transport = transport_,
                .headers = head_of(request),
                .body = {request.body},
                .timeout = timeout},
               [this, serial](const http::Exchanged& exchanged) {
                 loop_.dispatch(
                     [this, serial, outcome = outcome_of(exchanged)] { finish(serial, outcome); });
               });
  return serial;
}

void Relay::finish(Serial serial, Relayed outcome) {
  const auto entry = sent_.extract(serial);
  if (!entry) return;
  // Only now, or the news could overtake the request.
  if (!entry.mapped().tie.empty()) pass_on_end_of(entry.mapped().tie, entry.mapped().to);
  entry.mapped().done(std::move(outcome));
}

void Relay::pass_on_end_of(const std::string& tie, const store::Member& to) {
  const auto tell = [this, tie, to] {
    if (!last_seen_.contains(to.epoch)) return;
    send(to, Sender::untie, {.target = tie}, hangup_timeout, [](const Relayed&) {});
  };
  net::Tie::find_or_make(tie)->on_end(static_cast<std::int64_t>(to.epoch),
                                      [this, tell, alive = std::weak_ptr(alive_)] {
                                        if (!alive.expired()) loop_.post(tell);
                                      });
}

void Relay::pass_on_hangup(Serial serial) {
  const auto found = sent_.find(serial);
  if (found == sent_.end()) return;
  send(found->second.to, Sender::hangup, {.target = std::to_string(serial)}, hangup_timeout,
       [](const Relayed&) {});
}

void Relay::hang_up(Peer& peer, Serial serial) {
  if (const auto found = peer.open.find(serial); found != peer.open.end()) {
    if (const auto way_back = found->second.lock()) way_back->hang_up();
    return;
  }
  std::set<Serial>& early = peer.early_hangups;
  early.insert(serial);
  if (early.size() > max_early_hangups) early.erase(early.begin());
}

void Relay::receive(const http::ReceivedRequest& outer, std::shared_ptr<net::Responder> responder) {
  http::ReceivedRequest request = request_in(outer);
  const Label label = Label::parse(outer.target);
  const auto way_back = std::make_shared<WayBack>(*this, label, std::move(responder));
  if (!last_seen_.contains(label.from) || label.to != epoch_)
    return way_back->respond({.status = not_taken_status});

  Peer& peer = peers_[label.from];
  if (label.sender == Sender::hangup) {
    hang_up(peer, parse_integer<Serial>(request.target).value_or(0));
    return way_back->respond({});
  }
  if (label.sender == Sender::untie) {
    peer.ties.erase(request.target);
    return way_back->respond({});
  }
  if (const std::string_view tie = http::find(request.headers, http::tie_header); !tie.empty()) {
    peer.ties.emplace(tie, net::Tie::find_or_make(tie));
  }
  peer.open.emplace(label.serial, way_back);
  if (peer.early_hangups.erase(label.serial) > 0) way_back->hang_up();
  if (!handler_(label.sender, request, way_back)) way_back->respond({.status = not_taken_status});
}

}  // namespace rmproxy::cluster
