// One caller's connection: reads a request, hands it to the handler, writes the response.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "proxy/net/budget.h"
#include "proxy/net/connection.h"
#include "proxy/net/pending_response.h"
#include "proxy/net/server_options.h"
#include "proxy/net/tie.h"

namespace rmproxy::net {

// What a server's connections share.
struct Site {
  const ServerOptions options;
  const RequestHandler handler;
  const std::shared_ptr<Connections> connections;
  const std::string no_seat_cause;
  // A connection with a seat counts toward the limit; one without stays only to be told so.
  std::atomic<std::size_t> seats_taken = 0;
  std::atomic<bool> draining = false;
};

class ServerConnection final : public Connection, public ResponseWriter {
 public:
  ServerConnection(const std::shared_ptr<Site>& site, Socket socket, const Address& peer,
                   TlsContext tls, bool seated);
  ~ServerConnection() override;

  void start();
  void respond(http::Response response) override;
  void close_if_idle();
  // Follows a successful unseat().
  void evict();

  // These two may be called from any thread. A moment in the future means that it is busy.
  Moment idle_since() const { return idle_since_; }
  bool unseat(Moment if_idle_since);

 private:
  enum class Phase { handshake, request, handler, response, linger };

  void on_ready() override;
  void on_deadline() override;
  void on_closed() override;

  void shake_hands();
  void await_request();
  void read_request();
  void await_rest_of_request(std::size_t received);
  void call_handler();
  void mark_if_logged_in(http::Headers& request);
  void watch_for_hangup();
  void sound_out_caller();
  void report_hangup();
  http::ReceivedRequest request_with(Incoming message);
  std::optional<http::Response> screen();
  void refuse(const Refusal& refusal);
  void refuse_with(http::Response response);
  void write_response();
  void linger();
  void discard();

  bool has_seat() const;
  // False if the seat has been taken away.
  bool set_idle_since(Moment moment);
  void credit(std::size_t bytes, std::size_t bytes_per_second);

  const std::shared_ptr<Site> site_;
  std::optional<Socket> accepted_;  // Until start().
  TlsContext tls_context_;
  const std::string peer_address_;
  std::string client_certificate_;
  std::shared_ptr<Tie> tie_;  // Null until a request logs the connection in.
  std::string tied_for_;      // That request's X-Forwarded-For.

  Phase phase_ = Phase::handshake;
  std::optional<Budget::Share> share_;
  std::weak_ptr<PendingResponse> pending_;
  std::atomic<Moment> idle_since_;
  // The time that the bytes moved so far have paid for. Timeouts count from here.
  Moment paid_until_;
  Duration sounding_pause_{0};  // Zero until the caller has ended its input.
  std::size_t sent_ahead_ = 0;  // Bytes of the response.
  bool request_has_begun_ = false;
  bool body_has_begun_ = false;
  bool is_screened_ = false;
  bool answers_head_ = false;
  bool keep_alive_ = false;
  bool has_served_ = false;
  bool refused_ = false;
};

}  // namespace rmproxy::net
