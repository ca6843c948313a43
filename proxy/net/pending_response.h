// The responder that a server's handler is given: it carries a response, from any thread, to the
// connection, and news of a hang-up to the main loop.
#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "proxy/net/connection.h"
#include "proxy/net/responder.h"

namespace rmproxy::net {

// Where a response ends up. Called only on the connection's thread.
class ResponseWriter {
 public:
  virtual ~ResponseWriter() = default;
  virtual void respond(http::Response response) = 0;
};

class PendingResponse final : public Responder,
                              public std::enable_shared_from_this<PendingResponse> {
 public:
  PendingResponse(std::weak_ptr<ResponseWriter> writer, std::shared_ptr<Reactor> reactor,
                  std::shared_ptr<Connections> owner);
  // Answers 500 if nobody has responded, so that no caller waits for ever.
  ~PendingResponse() override;

  void respond(http::Response response) override;
  void on_hangup(std::function<void()> handler) override;
  void report_hangup();

 private:
  void post_hangup_handler();

  const std::weak_ptr<ResponseWriter> writer_;
  const std::shared_ptr<Reactor> reactor_;
  const std::shared_ptr<Connections> owner_;
  std::mutex mutex_;
  std::function<void()> hangup_handler_;
  bool responded_ = false;
  bool hung_up_ = false;
};

http::Response plain_text_response(int status, const std::string& text);

}  // namespace rmproxy::net
