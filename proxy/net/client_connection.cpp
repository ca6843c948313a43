// The phases of a connection to a target, and what a failure in each means for the request.
#include "proxy/net/client_connection.h"

#include <limits>

#include "base/log.h"
#include "proxy/net/head.h"

namespace rmproxy::net {
namespace {

using FailureKind = http::Failure::Kind;

// A request that crosses the target's closing of an idle connection is in doubt, so we close
// first. The least patient common servers wait 2 s.
constexpr Duration longest_idle{1'800};
// To close one that is logged in is to log its caller out. IIS waits 120 s.
constexpr Duration longest_private_idle{100'000};

Duration idle_allowance(const Incoming& response, bool is_private) {
  if (!response.keep_alive) return Duration::zero();
  const Duration longest = is_private ? longest_private_idle : longest_idle;
  if (!response.keep_alive_timeout) return longest;
  return std::min(longest, *response.keep_alive_timeout / 2);
}

// Whether the target says that it has logged the connection in, by a scheme that we do not tie.
// The caller must not hear it, or it would stop sending its credentials.
bool take_notice_of_login(http::Headers& response) {
  return std::erase_if(response, [](const http::Header& header) {
           return equal_ignoring_case(header.name, "Persistent-Auth") &&
                  !equal_ignoring_case(header.value, "false");
         }) > 0;
}

std::shared_ptr<Connection> take_idle_for(const Exchange& exchange, Route& route) {
  if (!exchange.is_private) return route.take_idle();
  const std::shared_ptr<Tie> tie = exchange.tie.lock();
  return tie ? tie->take_idle(route) : nullptr;
}

bool is_success(int status) { return status / 100 == 2; }

}  // namespace

void ClientConnection::send(const std::shared_ptr<Connections>& owner, const ClientOptions& options,
                            const std::shared_ptr<Route>& route, Exchange exchange) {
  auto connection = std::static_pointer_cast<ClientConnection>(take_idle_for(exchange, *route));
  if (!connection) {
    connection = std::make_shared<ClientConnection>(owner, options, route);
    if (!owner->add(connection)) return;
  }
  if (connection->reactor()->is_current()) return connection->begin(std::move(exchange));
  connection->reactor()->post([connection, exchange = std::move(exchange)]() mutable {
    connection->begin(std::move(exchange));
  });
}

ClientConnection::ClientConnection(const std::shared_ptr<Connections>& owner,
                                   const ClientOptions& options, std::shared_ptr<Route> route)
    : Connection(owner, Reader::for_responses({options.max_header_size, options.max_body_size})),
      options_(options),
      route_(std::move(route)) {}

std::shared_ptr<ClientConnection> ClientConnection::self() {
  return std::static_pointer_cast<ClientConnection>(shared_from_this());
}

void ClientConnection::on_ready() {
  switch (phase_) {
    case Phase::connecting:
      return check_connect();
    case Phase::tunnelling:
      return read_tunnel_response();
    case Phase::handshake:
      return shake_hands();
    case Phase::exchanging:
      return read_response();
    case Phase::idle:
    case Phase::trial:
      return watch_while_idle();
    default:
      return;
  }
}

void ClientConnection::on_deadline() {
  switch (phase_) {
    case Phase::resolving:
      return fail_to_connect("the host name was not resolved in time");
    case Phase::connecting:
      return pass_over_address("the attempt timed out");
    case Phase::tunnelling:
      return fail_to_connect("the proxy did not answer in time");
    case Phase::handshake:
      return fail_to_connect("the TLS handshake timed out");
    case Phase::exchanging:
      if (paused_since_ || overflow_at_ < exchange_->deadline) return overflow();
      return fail(FailureKind::timed_out,
                  "timed out after " + std::to_string(exchange_->request.timeout.count()) + " ms");
    case Phase::trial:
      return end_trial();
    default:
      return close();
  }
}

void ClientConnection::on_closed() {
  if (phase_ == Phase::idle && !is_private_) route_->remove_idle(self());
  exchange_.reset();
  share_.reset();
}

void ClientConnection::begin(Exchange exchange) {
  if (is_closed()) return pass_on(std::move(exchange));
  if (phase_ != Phase::unused) return reuse(std::move(exchange));
  is_private_ = exchange.is_private;
  exchange_ = std::move(exchange);
  find_addresses();
}

void ClientConnection::pass_on(Exchange exchange) {
  close();
  // Posted, since a long row of dead connections would otherwise deepen the stack.
  reactor()->post([self = self(), exchange = std::move(exchange)]() mutable {
    send(self->owner(), self->options_, self->route_, std::move(exchange));
  });
}

void ClientConnection::reuse(Exchange exchange) {
  const Reuse::Verdict verdict = verdict_on_reuse();
  // Read first, so that the connection is seen to be open after this moment.
  const Moment now = Clock::now();
  if (verdict == Reuse::Verdict::refused || !is_still_usable(now))
    return pass_on(std::move(exchange));
  exchange_ = std::move(exchange);
  if (verdict == Reuse::Verdict::after_trial) {
    // Waiting here, rather than opening another, keeps idle connections from piling up.
    if (now < trial_ends_) {
      phase_ = Phase::trial;
      return set_deadline(trial_ends_);
    }
    if (!is_private_) route_->reuse().on_trial_passed(usage_);
  }
  start_request();
}

void ClientConnection::end_trial() {
  Exchange exchange = std::move(*exchange_);
  // The wait was ours, and must not shorten the target's time to answer.
  exchange.deadline = after(exchange.request.timeout);
  reuse(std::move(exchange));
}

void ClientConnection::watch_while_idle() {
  if (is_still_usable(Clock::now())) return stream().await_input();
  phase_ == Phase::trial ? end_trial() : close();
}

// An idle connection has nothing to say; whatever it holds is its end, or comes just before it.
bool ClientConnection::is_still_usable(Moment now) {
  if (now >= retire_at_) return false;
  const Transfer transfer = discard_input();
  if (transfer.size == 0 && !has_ended(transfer.progress)) return true;
  retire_at_ = Moment::min();
  note_unannounced_close();
  return false;
}

void ClientConnection::note_unannounced_close() {
  if (is_private_) return;  // It idles for longer, so its end says nothing about the others.
  const Duration pause = route_->reuse().on_unannounced_close(usage_, Clock::now());
  if (pause == Duration::zero()) return;
  log::warning({}, "{} keeps closing connections unannounced: none is reused for {} min",
               route_->name(), pause / std::chrono::minutes(1));
}

void ClientConnection::find_addresses() {
  phase_ = Phase::resolving;
  connect_by_ = std::min(after(options_.connect_timeout), exchange_->deadline);
  set_deadline(connect_by_);
  const std::weak_ptr<ClientConnection> weak = self();
  const auto connect = [weak](const Host::Answer& answer) {
    const std::shared_ptr<ClientConnection> self = weak.lock();
    if (!self || self->is_closed()) return;
    if (answer.failure) return self->fail_to_connect(answer.failure->message);
    self->untried_addresses_ = answer.last_found;
    self->connect_to_next_address();
  };
  route_->first_hop().find(Host::AfterFailure::await_next_look_up, reactor(), connect);
}

void ClientConnection::connect_to_next_address() {
  phase_ = Phase::connecting;
  Result<Socket, std::error_code> socket = Socket::open(untried_addresses_.front());
  if (!socket) return pass_over_address(socket.error().message());
  attach(std::move(*socket));
  // A silent address must leave time for the others.
  const Moment now = Clock::now();
  set_deadline(now + (connect_by_ - now) / std::ssize(untried_addresses_));
  check_connect();
}

void ClientConnection::check_connect() {
  const auto connected = try_connect(stream().watch().descriptor(), untried_addresses_.front());
  if (!connected) return pass_over_address(connected.error().message());
  if (!*connected) return stream().watch().await_writable();

  route_->first_hop().prefer(untried_addresses_.front());
  set_deadline(connect_by_);
  if (!route_->needs_tunnel()) return secure();
  phase_ = Phase::tunnelling;
  reader().restart(true);
  write_connect_head(stream().outbox().text(), exchange_->request);
  read_tunnel_response();
}

void ClientConnection::pass_over_address(const std::string& problem) {
  untried_addresses_.erase(untried_addresses_.begin());
  if (untried_addresses_.empty()) return fail_to_connect(problem);
  connect_to_next_address();
}

void ClientConnection::read_tunnel_response() {
  if (has_ended(stream().flush().progress)) return fail_to_connect(stream().problem());
  const Progress progress = receive().progress;
  if (reader().state() == Reader::State::refused) return fail_to_connect(reader().refusal().cause);
  if (reader().wants_more()) {
    return has_ended(progress) ? fail_to_connect(stream().problem()) : stream().await_input();
  }
  const int status = reader().message().status;
  if (!is_success(status)) {
    return fail_to_connect("the proxy refused the tunnel with HTTP " + std::to_string(status));
  }
  // Bytes from before the handshake must not pass for the target's.
  reader().discard();
  secure();
}

void ClientConnection::secure() {
  if (!route_->tls()) return start_request();
  phase_ = Phase::handshake;
  // Some servers keep a login with the TLS session.
  const TlsSession earlier = is_private_ ? nullptr : route_->session();
  stream().start_tls(route_->tls()).act_as_client(exchange_->request.url->host, earlier);
  shake_hands();
}

void ClientConnection::shake_hands() {
  const Progress progress = stream().handshake();
  if (has_ended(progress)) return fail_to_connect("TLS failed: " + stream().problem());
  if (progress == Progress::done) start_request();
}

void ClientConnection::start_request() {
  phase_ = Phase::exchanging;
  writing_ = Writing::under_way;
  overflow_at_ = no_deadline;
  set_deadline(exchange_->deadline);
  http::Request& request = exchange_->request;
  reader().restart(request.method == "HEAD");
  write_request_head(stream().outbox().text(), request);
  stream().outbox().set_body(std::move(request.body));
  write_request();
  // Also after a broken write: the target may have said why.
  stream().await_input();
}

void ClientConnection::write_request() {
  if (writing_ != Writing::under_way) return;
  const Progress progress = stream().flush().progress;
  if (progress == Progress::done) writing_ = Writing::finished;
  if (has_ended(progress)) writing_ = Writing::broken;
}

void ClientConnection::read_response() {
  if (reader().wants_more()) {
    const std::size_t allowed = allowance();
    if (allowed == 0) return write_request();
    const bool is_in_file = reader().has_overflowed();
    const Progress progress = receive(allowed).progress;
    if (!is_in_file) count_answer();
    // A target that refuses a request half-way ends its response with a reset.
    if (progress == Progress::closed || (has_ended(progress) && writing_ != Writing::finished)) {
      reader().consume_end();
    }
    if (reader().state() == Reader::State::refused) {
      return fail(FailureKind::unanswered, "in the response, " + reader().refusal().cause);
    }
    if (reader().wants_more() && has_ended(progress)) {
      if (usage_.responses > 0 && reader().state() == Reader::State::nothing)
        note_unannounced_close();
      return fail(FailureKind::unanswered, stream().problem());
    }
  }
  if (reader().wants_more()) {
    write_request();
    return stream().await_input();
  }
  // An early refusal is the answer, but success counts only for a request that went out whole.
  if (!is_success(reader().message().status)) return succeed();
  write_request();
  if (writing_ == Writing::finished) return succeed();
  if (writing_ == Writing::broken) fail(FailureKind::unanswered, stream().problem());
}

// How much of the answer may be read now. After 0, the budget or the deadline wakes the connection.
std::size_t ClientConnection::allowance() {
  if (!share_) {
    const bool is_tight =
        options_.budget && options_.budget->is_spent() && !reader().has_overflowed();
    return is_tight ? Budget::worth_counting : std::numeric_limits<std::size_t>::max();
  }
  end_pause();
  const std::size_t allowed = share_->allowance();
  if (allowed == 0) paused_since_ = Clock::now();
  if (overflow_at_ == no_deadline && (paused_since_ || share_->holds_others_up())) {
    overflow_at_ = after(options_.overflow_after);
  }
  set_deadline(paused_since_ ? overflow_at_ : std::min(overflow_at_, exchange_->deadline));
  return allowed;
}

// The wait was ours, and must not shorten the target's time to answer.
void ClientConnection::end_pause() {
  if (paused_since_) exchange_->deadline += Clock::now() - *paused_since_;
  paused_since_.reset();
}

void ClientConnection::count_answer() {
  const std::size_t size = reader().bytes_held() + reader().message().body.size();
  if (size < Budget::worth_counting || !options_.budget) return;
  if (!share_) {
    share_ = std::make_shared<Budget::Share>(options_.budget, Budget::Use::answer, waker());
  }
  share_->hold(size);
}

// If the disk has no room either, the answer waits on and tries again.
void ClientConnection::overflow() {
  end_pause();
  overflow_at_ = no_deadline;
  set_deadline(exchange_->deadline);
  const Budget& budget = *options_.budget;
  if (budget.is_spent() && reader().overflow(budget.overflow())) share_.reset();
  read_response();
}

void ClientConnection::succeed() {
  Incoming& message = reader().message();
  http::ReceivedResponse response{message.status, std::move(message.headers),
                                  std::move(message.body)};
  const std::function<void(http::Exchanged, Held)> done = std::move(exchange_->done);
  Held held = std::move(share_);
  const std::shared_ptr<Tie> tie = exchange_->tie.lock();
  exchange_.reset();
  if (!is_private_) is_private_ = take_notice_of_login(response.headers);
  if (++usage_.responses == 1 && stream().tls() != nullptr && !is_private_) {
    route_->set_session(stream().tls()->session());
  }
  if (tie && usage_.responses == 1) {
    tie->note_connection(stream().tls() == nullptr ? "" : stream().tls()->server_end_point());
  }
  if (!rest(idle_allowance(message, is_private_), tie)) close();
  owner()->call(*reactor(), [&] { done(std::move(response), std::move(held)); });
}

// Waits for the next exchange, unless none may follow.
bool ClientConnection::rest(Duration allowance, const std::shared_ptr<Tie>& tie) {
  if (writing_ != Writing::finished || allowance <= Duration::zero() ||
      reader().bytes_unparsed() != 0 || (is_private_ && !tie) ||
      verdict_on_reuse() == Reuse::Verdict::refused) {
    return false;
  }
  phase_ = Phase::idle;
  const Moment now = Clock::now();
  trial_ends_ = after(options_.reuse_trial, now);
  retire_at_ = after(allowance, now);
  set_deadline(retire_at_);
  stream().await_input();  // No system call: the socket is still registered.
  is_private_ ? tie->add_idle(*route_, self()) : route_->add_idle(self());
  return true;
}

// A login cannot go on over another connection, so distrust of the target only costs it a trial.
Reuse::Verdict ClientConnection::verdict_on_reuse() const {
  const Reuse::Verdict verdict = route_->reuse().verdict(usage_);
  return is_private_ && verdict == Reuse::Verdict::refused ? Reuse::Verdict::after_trial : verdict;
}

void ClientConnection::fail_to_connect(const std::string& problem) {
  fail(FailureKind::not_sent, problem);
}

void ClientConnection::fail(FailureKind kind, const std::string& problem) {
  std::string what = "no usable response from ";
  if (phase_ != Phase::exchanging) {
    what = "cannot connect to ";
  } else if (!may_have_acted()) {
    kind = FailureKind::not_sent;
    what = "cannot send to ";
  }
  // Posted, because send() may still be on the stack.
  reactor()->post([self = self(), done = std::move(exchange_->done),
                   failure = http::Failure{kind, what + route_->name() + ": " + problem}] {
    self->owner()->call(*self->reactor(), [&] { done(failure, nullptr); });
  });
  close();
}

bool ClientConnection::may_have_acted() {
  if (is_success(reader().message().status)) return true;
  // In TLS 1.3 the verdict on our certificate comes only after the request has been written, and
  // the target may ask for it at any request. In place of a response, it refuses as a 403 does.
  const Tls* tls = stream().tls();
  if (tls != nullptr && tls->certificate_was_refused() &&
      reader().state() == Reader::State::nothing)
    return false;
  return writing_ == Writing::finished || (tls != nullptr && tls->has_sent_unreported());
}

}  // namespace rmproxy::net
