// Real loopback sockets and running loops for the network tests.
#pragma once

#include <gmock/gmock.h>

#include <chrono>
#include <future>
#include <thread>

#include "proxy/net/client.h"
#include "proxy/net/server.h"

namespace rmproxy::net::test {

using namespace std::chrono_literals;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;
using FailureKind = http::Failure::Kind;

inline constexpr Duration patience = 10s;

bool eventually(const std::function<bool()>& condition);

// Bytes in which a misplaced piece shows.
std::string patterned(std::size_t size);

// A blocking socket. Reads give up after `patience`.
class Wire {
 public:
  explicit Wire(int descriptor);
  Wire(Wire&& other) noexcept;
  ~Wire() { close(); }
  static Wire to(std::uint16_t port, const std::string& host = "127.0.0.1");

  int descriptor() const { return descriptor_; }
  bool send(std::string_view bytes) const;
  std::string read_some();
  std::string read_head();
  std::string read_message();  // A head and as much body as its Content-Length says.
  std::string read_to_end();
  bool is_quiet_for(Duration time) const;
  bool is_closed_by_peer();
  void close();
  void reset();

 private:
  bool fill();
  std::string take(std::size_t size);

  int descriptor_;
  std::string buffer_;
};

class Listener {
 public:
  Listener();
  std::uint16_t port() const;
  std::string url() const { return "http://127.0.0.1:" + std::to_string(port()) + "/in"; }
  Wire accept() const;
  bool is_quiet_for(Duration time) const { return socket_.is_quiet_for(time); }

 private:
  Wire socket_;
};

// A loop that runs on a thread of its own, with a client and any number of servers.
class Rig {
 public:
  explicit Rig(unsigned threads = 1, ClientOptions options = {});
  ~Rig();

  Server& serve(ServerOptions options, Server::Handler handler);
  std::future<http::Exchanged> send(http::Request request);
  http::Exchanged exchange(http::Request request) { return send(std::move(request)).get(); }
  void on_loop(const std::function<void()>& work);

 private:
  Loop loop_;
  Client client_;
  std::vector<std::unique_ptr<Server>> servers_;
  std::thread thread_;
};

// A handler that keeps what it is given, for the test to answer.
class Desk {
 public:
  struct Call {
    http::ReceivedRequest request;
    std::shared_ptr<Responder> responder;
  };
  Server::Handler handler();
  Call next();

 private:
  std::mutex mutex_;
  std::vector<Call> calls_;
};

void echo(http::ReceivedRequest request, const std::shared_ptr<Responder>& responder);
http::Response text_response(std::string body);
std::string raw_post(const std::string& body, const std::string& more_headers = "");
http::Request post(const std::string& url, std::string body = "ping");
std::string url_of(const Server& server, const std::string& origin = "http://127.0.0.1");

// The body of a response, or else words that no test expects.
std::string body_of(const http::Exchanged& exchanged);

MATCHER_P2(FailsAs, kind, cause, "") {
  if (arg) {
    *result_listener << "got HTTP " << arg->status;
    return false;
  }
  *result_listener << "kind " << static_cast<int>(arg.error().kind) << ", " << arg.error().cause;
  return arg.error().kind == kind && arg.error().cause.find(cause) != std::string::npos;
}

}  // namespace rmproxy::net::test
