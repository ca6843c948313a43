// The bytes of one connection, plain or under TLS. No call blocks, and none calls back at once.
#pragma once

#include <sys/uio.h>

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/bytes.h"
#include "proxy/net/progress.h"
#include "proxy/net/reactor.h"
#include "proxy/net/tls.h"

namespace rmproxy::net {

// What is still to be written: text, and then a body that is not copied.
class Outbox {
 public:
  // Add to either only while no body is waiting.
  std::string& text() { return text_; }
  void set_body(Chunks body) { body_ = std::move(body); }

  // Fills the first of `pieces` with what comes next, and returns those.
  std::span<iovec> gather(std::span<iovec> pieces) const;
  void drop(std::size_t size);

 private:
  std::string text_;
  Chunks body_;
  std::size_t next_chunk_ = 0;
};

class Stream {
 public:
  // `ready` is called when a step that had to wait is worth trying again.
  Stream(std::shared_ptr<Reactor> reactor, Socket socket, std::function<void()> ready)
      : watch_(std::move(reactor), std::move(socket), std::move(ready)) {}

  Watch& watch() { return watch_; }
  Outbox& outbox() { return outbox_; }
  Tls* tls() { return tls_ ? &*tls_ : nullptr; }
  Tls& start_tls(const TlsContext& context) { return tls_.emplace(context, watch_.descriptor()); }

  // These two start whatever wait they need.
  Progress handshake();
  Transfer flush();

  Transfer read(std::span<char> space);
  void await_input();

  // Tells the peer that nothing more will come. Later input is read without decryption.
  void end_output();

  // Why a step ended.
  std::string problem() const;

 private:
  Progress await(Progress progress);
  Transfer write_plain(std::span<iovec> pieces);
  Transfer outcome(ssize_t result, Progress if_blocked);

  Watch watch_;
  std::optional<Tls> tls_;
  Outbox outbox_;
  Progress last_read_ = Progress::done;
  std::error_code error_;
};

}  // namespace rmproxy::net
