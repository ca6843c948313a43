// The phases of a caller's connection, and the time that each may take.
#include "proxy/net/server_connection.h"

#include <algorithm>
#include <exception>

#include "base/log.h"
#include "proxy/net/head.h"

namespace rmproxy::net {
namespace {

constexpr Moment unseated = Moment::max();
constexpr Moment in_handler = unseated - Clock::duration(1);

// In bytes a second. A transfer that falls behind by the request timeout has stalled.
constexpr std::size_t slowest_rate = 500;
// The terms for a request that keeps others waiting for memory.
constexpr std::size_t slowest_rate_in_a_queue = 256 << 10;
constexpr Duration timeout_in_a_queue{5'000};

// How long a connection without a seat may take to show the header that its refusal is worded for.
constexpr Duration unseated_patience{500};
constexpr Duration response_safe_from_eviction{1'000};
constexpr Duration linger_silence{2'000};
constexpr Duration longest_sounding_pause{2'000};
constexpr std::size_t max_read_ahead = 8 << 10;
constexpr std::size_t size_worth_screening = 64 << 10;

}  // namespace

ServerConnection::ServerConnection(const std::shared_ptr<Site>& site, Socket socket,
                                   const Address& peer, TlsContext tls, bool seated)
    : Connection(site->connections, Reader::for_requests({site->options.max_header_size,
                                                          site->options.max_body_size})),
      site_(site),
      accepted_(std::move(socket)),
      tls_context_(std::move(tls)),
      peer_address_(peer.host()),
      idle_since_(seated ? Clock::now() : unseated) {
  if (seated) ++site_->seats_taken;
}

// Frees a hang-up handler that owns its responder.
ServerConnection::~ServerConnection() { report_hangup(); }

void ServerConnection::start() {
  if (is_closed()) return;
  share_.emplace(site_->options.budget, Budget::Use::request, waker());
  attach(*std::exchange(accepted_, std::nullopt));
  if (!tls_context_) return await_request();
  stream().start_tls(std::exchange(tls_context_, nullptr));
  set_deadline(after(has_seat() ? site_->options.request_timeout : linger_silence));
  shake_hands();
}

void ServerConnection::on_ready() {
  switch (phase_) {
    case Phase::handshake:
      return shake_hands();
    case Phase::request:
      return read_request();
    case Phase::handler:
      return watch_for_hangup();
    case Phase::response:
      return write_response();
    case Phase::linger:
      return discard();
  }
}

void ServerConnection::on_deadline() {
  if (phase_ == Phase::response) {
    // A socket reports room only when there is much of it, so a slow reader may look stalled.
    write_response();
    const bool stalled = after(site_->options.request_timeout, paid_until_) <= Clock::now();
    if (phase_ == Phase::response && stalled) close();
    return;
  }
  if (phase_ == Phase::handler) return sound_out_caller();
  if (phase_ != Phase::request) return close();
  if (!has_seat()) return refuse({503, site_->no_seat_cause});
  if (!request_has_begun_) return close();
  if (share_->is_paused() || share_->holds_others_up()) {
    return refuse({503, "too many large messages are arriving at once; send this one again"});
  }
  refuse({408, "the request came too slowly; the request timeout is " +
                   std::to_string(site_->options.request_timeout.count()) + " ms"});
}

void ServerConnection::on_closed() {
  if (idle_since_.exchange(unseated) != unseated) --site_->seats_taken;
  share_.reset();
  tie_.reset();
  report_hangup();
}

void ServerConnection::shake_hands() {
  const Progress progress = stream().handshake();
  if (progress == Progress::closed) return close();
  if (progress == Progress::failed) {
    log::warning({}, "TLS with the caller at {} failed: {}", peer_address_, stream().problem());
    return linger();
  }
  if (progress != Progress::done) return;
  client_certificate_ = stream().tls()->peer_subject();
  await_request();
}

void ServerConnection::await_request() {
  phase_ = Phase::request;
  request_has_begun_ = body_has_begun_ = is_screened_ = false;
  const Moment now = Clock::now();
  const Duration patience =
      has_served_ ? site_->options.idle_timeout
                  : std::min(site_->options.idle_timeout, site_->options.request_timeout);
  set_deadline(after(set_idle_since(now) ? patience : unseated_patience, now));
  reader().restart(false);
  // A request that is already here waits a turn, so that respond() never calls the handler.
  if (reader().state() != Reader::State::nothing) return stream().watch().await_next_turn();
  stream().await_input();
}

void ServerConnection::read_request() {
  if (has_ended(stream().flush().progress)) return close();  // The rest of a 100 Continue.
  Transfer transfer;
  if (reader().wants_more()) {
    const bool was_waiting = share_->is_paused();
    const bool held_others_up = share_->holds_others_up();
    const std::size_t allowance = share_->allowance();
    if (allowance == 0) return set_deadline(after(site_->options.idle_timeout, paid_until_));
    if (was_waiting || held_others_up != share_->holds_others_up()) paid_until_ = Clock::now();
    transfer = receive(allowance);
  }
  const Reader::State state = reader().state();
  if (state == Reader::State::complete) return call_handler();
  if (state == Reader::State::refused) return refuse(reader().refusal());
  if (has_ended(transfer.progress)) return close();
  if (state == Reader::State::nothing) return stream().await_input();
  if (!has_seat()) return refuse({503, site_->no_seat_cause});
  if (std::optional<http::Response> response = screen()) return refuse_with(std::move(*response));
  await_rest_of_request(transfer.size);
}

std::optional<http::Response> ServerConnection::screen() {
  std::optional<http::Response> response;
  if (site_->options.screen && reader().state() == Reader::State::body &&
      reader().bytes_held() >= size_worth_screening && !std::exchange(is_screened_, true)) {
    owner()->call(*reactor(),
                  [&] { response = site_->options.screen(request_with(reader().message())); });
  }
  return response;
}

http::ReceivedRequest ServerConnection::request_with(Incoming message) {
  return {.method = std::move(message.method),
          .target = std::move(message.target),
          .headers = std::move(message.headers),
          .body = std::move(message.body),
          .peer_address = peer_address_,
          .tls = stream().tls() != nullptr,
          .client_certificate = client_certificate_};
}

void ServerConnection::await_rest_of_request(std::size_t received) {
  share_->hold(reader().bytes_held());
  const bool in_body = reader().state() == Reader::State::body;
  if (!std::exchange(request_has_begun_, true) || in_body != body_has_begun_) {
    paid_until_ = Clock::now();
  }
  body_has_begun_ = in_body;

  const bool in_a_queue = share_->holds_others_up();
  if (in_body) credit(received, in_a_queue ? slowest_rate_in_a_queue : slowest_rate);
  const Duration timeout = site_->options.request_timeout;
  set_deadline(after(in_a_queue ? std::min(timeout, timeout_in_a_queue) : timeout, paid_until_));
  set_idle_since(paid_until_);

  if (in_body && std::exchange(reader().message().expects_continue, false)) {
    stream().outbox().text() += "HTTP/1.1 100 Continue\r\n\r\n";
    stream().flush();
  }
  stream().await_input();
}

void ServerConnection::call_handler() {
  if (!set_idle_since(in_handler)) return refuse({503, site_->no_seat_cause});
  phase_ = Phase::handler;
  sounding_pause_ = {};
  share_->release();
  set_deadline(no_deadline);
  stream().await_input();  // Ends with a hang-up or, usually, the next request.

  Incoming& message = reader().message();
  answers_head_ = message.method == "HEAD";
  keep_alive_ = message.keep_alive;
  // Of what stays behind, only the flags are read again.
  http::ReceivedRequest request = request_with(std::move(message));
  mark_if_logged_in(request.headers);
  auto responder = std::make_shared<PendingResponse>(
      std::static_pointer_cast<ServerConnection>(shared_from_this()), reactor(), owner());
  pending_ = responder;
  try {
    owner()->call(*reactor(), [&] { site_->handler(std::move(request), std::move(responder)); });
  } catch (const std::exception& error) {
    log::error({}, "a request from {} could not be handled: {}", peer_address_, error.what());
  }
}

void ServerConnection::mark_if_logged_in(http::Headers& request) {
  const bool logs_in = http::logs_connection_in(request);
  if (!logs_in && !tie_) return;
  // A balancer may send many callers' requests over one connection.
  std::string sender;
  for (const auto& [name, value] : request) {
    if (equal_ignoring_case(name, "X-Forwarded-For")) append(sender, value, ",");
  }
  if (sender != tied_for_) tie_.reset();
  if (logs_in && !tie_) {
    tie_ = Tie::make();
    tied_for_ = std::move(sender);
  }
  if (tie_) request.push_back({std::string(http::tie_header), tie_->name()});
}

void ServerConnection::watch_for_hangup() {
  if (sounding_pause_ > Duration::zero() || reader().bytes_unparsed() >= max_read_ahead) return;
  const Progress progress = receive(max_read_ahead).progress;
  if (!has_ended(progress)) return stream().await_input();
  progress == Progress::failed ? close() : sound_out_caller();
}

// A caller that has closed its sending side looks just like one that has gone, until it is sent
// something: then only the second resets the connection. The first bytes of a response are always
// the same, so they can go ahead of it. They go one by one, as a caller may also leave later.
void ServerConnection::sound_out_caller() {
  const bool is_due =
      sounding_pause_ == Duration::zero() || sounding_pause_ == longest_sounding_pause;
  if (is_due && sent_ahead_ < response_opening.size()) {
    stream().outbox().text() += response_opening[sent_ahead_++];
  }
  if (has_ended(stream().flush().progress) || is_reset(stream().watch().descriptor()))
    return close();
  sounding_pause_ = std::clamp(sounding_pause_ * 2, Duration(1), longest_sounding_pause);
  set_deadline(after(sounding_pause_));
}

void ServerConnection::report_hangup() {
  if (const auto pending = std::exchange(pending_, {}).lock()) pending->report_hangup();
}

void ServerConnection::refuse(const Refusal& refusal) {
  log::warning({}, "refused a request from {}: {}", peer_address_, refusal.cause);
  const Incoming& message = reader().message();
  http::Response response = plain_text_response(refusal.status, refusal.cause);
  if (const auto& word = site_->options.refuse) {
    owner()->call(*reactor(),
                  [&] { response = word(refusal.status, refusal.cause, message.headers); });
  }
  refuse_with(std::move(response));
}

void ServerConnection::refuse_with(http::Response response) {
  share_->release();
  answers_head_ = reader().message().method == "HEAD";
  keep_alive_ = false;
  refused_ = true;
  reader().discard();
  respond(std::move(response));
}

void ServerConnection::respond(http::Response response) {
  if (is_closed()) return;
  phase_ = Phase::response;
  pending_.reset();
  has_served_ = true;
  keep_alive_ = keep_alive_ && !site_->draining;
  const std::string_view kept_alive = reader().message().http_1_0 ? "keep-alive" : "";
  std::string& text = stream().outbox().text();
  const std::size_t head_begin = text.size();
  write_response_head(text, response, keep_alive_ ? kept_alive : "close");
  text.erase(head_begin, std::exchange(sent_ahead_, 0));
  if (!answers_head_ && may_have_body(response.status)) {
    stream().outbox().set_body(std::move(response.body));
  }
  paid_until_ = Clock::now();
  write_response();
}

void ServerConnection::write_response() {
  const Transfer transfer = stream().flush();
  if (has_ended(transfer.progress)) return close();
  if (transfer.progress != Progress::done) {
    credit(transfer.size, slowest_rate);
    set_deadline(after(site_->options.request_timeout, paid_until_));
    set_idle_since(after(response_safe_from_eviction, paid_until_));
    return;
  }
  if (keep_alive_ && !site_->draining) return await_request();
  if (refused_ || reader().bytes_unparsed() > 0) return linger();
  close();
}

// Closing with input unread resets the connection, which can destroy the response on its way.
void ServerConnection::linger() {
  phase_ = Phase::linger;
  stream().end_output();
  paid_until_ = Clock::now();
  set_idle_since(paid_until_);
  discard();
}

void ServerConnection::discard() {
  if (has_ended(discard_input().progress)) return close();
  set_deadline(std::min(after(linger_silence), after(site_->options.request_timeout, paid_until_)));
  stream().await_input();
}

void ServerConnection::close_if_idle() {
  if (is_closed()) return;
  if (phase_ == Phase::request) read_request();  // One may have just arrived.
  if (phase_ == Phase::handshake || (phase_ == Phase::request && !request_has_begun_)) {
    close();
  }
}

void ServerConnection::evict() {
  if (is_closed() || (refused_ && phase_ == Phase::linger)) return;
  const bool awaits_answer = phase_ == Phase::request && (request_has_begun_ || !has_served_);
  if (awaits_answer) return refuse({503, site_->no_seat_cause});
  close();
}

bool ServerConnection::unseat(Moment if_idle_since) {
  if (!idle_since_.compare_exchange_strong(if_idle_since, unseated)) return false;
  --site_->seats_taken;
  return true;
}

bool ServerConnection::has_seat() const { return idle_since_.load() != unseated; }

bool ServerConnection::set_idle_since(Moment moment) {
  // The only change that another thread makes is to take the seat.
  Moment known = idle_since_;
  return known != unseated && idle_since_.compare_exchange_strong(known, moment);
}

void ServerConnection::credit(std::size_t bytes, std::size_t bytes_per_second) {
  const std::chrono::microseconds earned(bytes * 1'000'000 / bytes_per_second);
  paid_until_ = std::min<Moment>(paid_until_ + earned, Clock::now());
}

}  // namespace rmproxy::net
