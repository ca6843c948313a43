#include "tests/simulation/node.h"

#include <algorithm>

#include "proxy/channel/rendering.h"

namespace rmproxy::simulation {

Node::Node(World& world, Ledger& ledger, std::string name, core::Settings settings,
           const Faults& faults)
    : world_(world),
      ledger_(ledger),
      name_(std::move(name)),
      settings_(std::make_shared<const core::Settings>(std::move(settings))),
      faults_(faults) {
  world_.add_host(name_, *this);
  world_.after(0ms, [this] { start(); });
}

void Node::start() {
  world_.trace("{} starts", name_);
  store::Snapshot snapshot = database_.load();
  check_doubts(snapshot);
  core::Shell& shell = *this;
  channel_.emplace();
  core_ = std::make_unique<OpenCore>(shell, present_settings(), std::move(snapshot));
  if (disk_is_full_) core_->on_free_disk(0);
  advance();
}

void Node::check_doubts(const store::Snapshot& snapshot) const {
  std::map<store::QueueId, int> sending;
  for (const store::Loaded& loaded : snapshot.under_way) {
    const store::Progress& progress = loaded.delivery.progress;
    if (progress.state != store::State::sending) continue;
    require(!stopped_cleanly_, "a clean stop of {} left a message in doubt", name_);
    const auto endpoint = std::ranges::find(settings_->endpoints, loaded.delivery.origin.endpoint,
                                            &core::EndpointSettings::name);
    const bool is_ordered =
        (*endpoint)->policy.in_order &&
        database_.all<store::Lane>().at(progress.queue).kind <= store::LaneKind::one_way;
    require(++sending[progress.queue] == 1 || !is_ordered,
            "a crash of {} left two messages of one ordered lane in doubt", name_);
  }
}

void Node::later(Duration wait, std::function<void()> event) {
  world_.after(wait, [this, life = life_, event = std::move(event)] {
    if (life == life_) event();
  });
}

void Node::serve(const ExchangePtr& exchange, core::Decoded /*message*/) {
  if (!has_endpoint_) {
    exchange->respond({.status = 404});
    return;
  }
  const http::Request& request = exchange->request;
  const bool is_callback = request.url->path() == core::callback_path(endpoint_name);
  core::Arrival arrival{.exchange = core::ExchangeId{++last_exchange_},
                        .endpoint = endpoint_name,
                        .side = is_callback ? core::Side::target : core::Side::caller,
                        .from_target = is_callback};
  http::ReceivedRequest received{.method = request.method,
                                 .headers = request.headers,
                                 .body = Bytes(join(request.body)),
                                 .peer_address = exchange->from};
  auto back = channel::receive(*channel_, *settings_, *settings_->endpoints.front(),
                               std::move(received), arrival, now());
  require(static_cast<bool>(back), "the channel of {} refused a sound request", name_);
  incoming_.emplace(arrival.exchange, Incoming{exchange, std::move(*back)});
  core_->on_arrival(std::move(arrival));
  advance();
}

bool Node::with_core(const std::function<void(core::Parts&)>& work) {
  if (!is_listening()) return false;
  work(core_->parts());
  advance();
  return true;
}

bool Node::is_at_rest() const {
  return is_listening() && !batch_ && core_->pending_work() == 0 && incoming_.empty();
}

void Node::fill_random(std::span<char> bytes) {
  for (char& byte : bytes) byte = static_cast<char>(world_.chance.next());
}

void Node::respond(core::ExchangeId exchange, core::Outgoing&& response) {
  const auto entry = incoming_.extract(exchange);
  require(!entry.empty(), "{} answered one request twice", name_);
  entry.mapped().exchange->respond(entry.mapped().back.response(response, now()));
}

void Node::watch(core::ExchangeId exchange) {
  auto on_hangup = [this, exchange, life = life_] {
    if (life != life_) return;
    core_->on_hangup(exchange);
    advance();
  };
  Exchange& watched = *incoming_.at(exchange).exchange;
  if (watched.is_over()) {
    world_.after(1ms, on_hangup);
  } else {
    watched.on_hangup = on_hangup;
  }
}

void Node::transmit(core::TransmissionId id, core::TransmissionPtr transmission) {
  send(id, std::make_shared<channel::Sending>(*channel_, settings_, std::move(transmission)));
}

void Node::send(core::TransmissionId id, const SendingPtr& sending) {
  auto done = std::bind_front(&Node::read, this, id, sending);
  if (Result<http::Request, http::Failure> request = sending->request(now())) {
    outgoing_[id] = world_.transmit(name_, std::move(*request), std::move(done));
  } else {
    later(0ms, [done, failure = request.error()] { done(failure); });
  }
}

void Node::read(core::TransmissionId id, const SendingPtr& sending, http::Exchanged outcome) {
  outgoing_.erase(id);
  std::optional<core::Answer> answer = sending->read(std::move(outcome), now());
  if (!answer) return send(id, sending);
  core_->on_answer(id, std::move(*answer));
  advance();
}

void Node::advance() {
  core_->run();
  if (stopping_ && core_->has_stopped()) {
    world_.trace("{} has stopped", name_);
    go_down(*stopping_);
    stopped_cleanly_ = true;
    return;
  }
  if (world_.strikes(faults_.crash))
    later(0ms, [this] { crash(world_.chance.between(1ms, 300ms)); });
  if (core_->pending_work() > 0 && !batch_ && !std::exchange(will_commit_, true)) {
    later(world_.chance.between(0ms, 2ms), [this] { commit(); });
  }
  if (const Instant due = core_->next_deadline(); due < timer_) {
    timer_ = due;
    later(due - world_.now(), [this, due] {
      if (timer_ != due) return;
      timer_ = never;
      advance();
    });
  }
}

void Node::commit() {
  will_commit_ = false;
  batch_ = core_->seal();
  later(world_.chance.between(1ms, world_.strikes(faults_.commit * 3) ? 200ms : 4ms),
        [this] { finish_commit(); });
}

void Node::finish_commit() {
  if (world_.strikes(faults_.commit)) {
    world_.trace("{}: a commit fails", name_);
    for (const auto& [id, open] : std::exchange(incoming_, {})) {
      open.exchange->respond(channel::outcome_unknown("the store failed", open.back.version));
    }
    crash(1s);
    return;
  }
  perform_batch();
  core_->on_committed();
  advance();
}

void Node::perform_batch() {
  const store::Commit commit = store::perform(database_, *batch_);
  require(commit.outcome == store::Commit::Outcome::committed, "{}", commit.cause);
  ledger_.on_committed(name_, database_, batch_->writes);
  batch_.reset();
}

void Node::crash(Duration downtime) {
  if (!core_) return;
  world_.trace("{} crashes", name_);
  if (batch_ && world_.chance.percent(50)) perform_batch();
  go_down(downtime);
}

void Node::go_down(Duration downtime) {
  ++life_;
  core_.reset();
  batch_.reset();
  stopping_.reset();
  will_commit_ = stopped_cleanly_ = false;
  timer_ = never;
  for (const auto& [id, exchange] : std::exchange(outgoing_, {})) exchange->hang_up();
  for (const auto& [id, open] : std::exchange(incoming_, {})) {
    open.exchange->fail(http::Failure::Kind::unanswered);
  }
  world_.after(downtime, [this] { start(); });
}

void Node::restart_cleanly(Duration downtime) {
  if (!is_listening()) return;
  world_.trace("{} is asked to stop", name_);
  stopping_ = downtime;
  core_->stop();
  advance();
}

void Node::restore(const store::MemoryDatabase& older, Duration downtime) {
  crash(downtime);
  world_.trace("{} is put back", name_);
  database_ = older;
}

void Node::fill_disk(Duration time) {
  const auto set = [this](bool is_full) {
    world_.trace("{}: disk full: {}", name_, is_full);
    disk_is_full_ = is_full;
    if (!core_) return;
    core_->on_free_disk(is_full ? 0 : settings_->limits.ample_disk());
    advance();
  };
  set(true);
  world_.after(time, [set] { set(false); });
}

void Node::drop_endpoint(Duration time) {
  world_.trace("{} loses its endpoint for {} ms", name_, time.count());
  has_endpoint_ = false;
  reconfigure();
  world_.after(time, [this] {
    has_endpoint_ = true;
    reconfigure();
  });
}

void Node::set_retention(const core::Retention& retention) {
  core::Settings changed = *settings_;
  changed.retention = retention;
  settings_ = std::make_shared<const core::Settings>(std::move(changed));
  reconfigure();
}

core::Settings Node::present_settings() const {
  core::Settings settings = *settings_;
  if (!has_endpoint_) {
    settings.endpoints.clear();
    settings.subscriptions.reset();
  }
  return settings;
}

void Node::reconfigure() {
  if (!core_) return;
  core_->reconfigure(present_settings());
  advance();
}

}  // namespace rmproxy::simulation
