// An HTTP server on a free loopback port, with a thread of its own.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <utility>

#include "proxy/net/server.h"

namespace rmproxy::config {

class TestServer {
 public:
  using Answer = std::function<http::Response(const http::ReceivedRequest&)>;

  explicit TestServer(Answer answer) {
    const auto handle = [answer = std::move(answer)](
                            const http::ReceivedRequest& request,
                            const std::shared_ptr<net::Responder>& responder) {
      responder->respond(answer(request));
    };
    server_ = std::move(*net::Server::listen(loop_, {.listen = "127.0.0.1:0"}, handle));
    url = "http://127.0.0.1:" + std::to_string(server_->port());
    thread_ = std::thread([this] { loop_.run(); });
  }

  ~TestServer() {
    loop_.post([this] { loop_.stop(); });
    thread_.join();
  }

  std::string url;

 private:
  net::Loop loop_;
  std::unique_ptr<net::Server> server_;
  std::thread thread_;
};

inline http::Response ok(std::string body) { return {.body = {Bytes(std::move(body))}}; }

}  // namespace rmproxy::config
