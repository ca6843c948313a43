// Turns a connection's bytes into HTTP messages, one at a time. It does no I/O itself.
//
// Promise: memory follows the bytes that have come, never a length that was only announced.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/http.h"
#include "proxy/net/overflow.h"

namespace rmproxy::net {

struct Incoming {
  std::string method;
  std::string target;
  int status = 0;
  http::Headers headers;  // End-to-end ones only.
  Bytes body;
  bool http_1_0 = false;
  bool keep_alive = false;
  bool expects_continue = false;
  std::optional<Duration> keep_alive_timeout;
};

struct Refusal {
  int status = 400;
  std::string cause;
};

struct SizeLimits {
  std::size_t header;
  std::size_t body;
};

class Reader {
 public:
  enum class State { nothing, head, body, complete, refused };

  static std::unique_ptr<Reader> for_requests(SizeLimits limits);
  // Passes over interim (1xx) responses.
  static std::unique_ptr<Reader> for_responses(SizeLimits limits);
  virtual ~Reader() = default;

  // Starts on the next message, with any bytes that came after the last. The response to HEAD or
  // CONNECT is `bodiless`, whatever its head says.
  virtual void restart(bool bodiless) = 0;
  // Where best to put the next bytes: in the body itself, or else in `scratch`.
  virtual std::span<char> space(std::span<char> scratch) = 0;
  virtual void consume(std::string_view bytes) = 0;
  virtual void consume_end() = 0;
  // Moves the body that is arriving to a file, where the rest follows it. False if it cannot.
  virtual bool overflow(const Overflow::Place& place) = 0;
  virtual bool has_overflowed() const = 0;
  // Forgets the message and any bytes after it.
  virtual void discard() = 0;

  virtual State state() const = 0;
  bool wants_more() const { return state() < State::complete; }
  virtual Incoming& message() = 0;
  virtual const Refusal& refusal() const = 0;
  virtual std::size_t bytes_held() const = 0;
  virtual std::size_t bytes_unparsed() const = 0;
};

}  // namespace rmproxy::net
