// What the core is told, and what it asks of the world. It has no socket, clock or disk of its own.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/http.h"
#include "base/result.h"
#include "base/time.h"
#include "proxy/rm/wire.h"
#include "proxy/soap/message.h"
#include "store/records.h"

namespace rmproxy::routing {
struct Reading;
}

namespace rmproxy::core {

struct EndpointSettings;

enum class ExchangeId : std::uint64_t { none = 0 };  // A request that awaits our response.
enum class TransmissionId : std::uint64_t {};        // A request of ours.

struct Decoded {
  soap::Message message;
  rm::Content content;
  std::shared_ptr<store::BodyFile> file;  // Set once a large payload is on disk.
};

// Pure, so that the shell can run it on any thread.
Result<Decoded, soap::Unreadable> decode(const http::Headers& headers, const Bytes& body,
                                         soap::Role role, const soap::Limits& limits);

// The response to a request that could not be decoded.
http::Response refusal(const soap::Unreadable& unreadable, std::string_view node);

// The response to one that may have been stored. It comes with a 503, which RM clients retry.
http::Response outcome_unknown(std::string_view cause, soap::Version version);

struct Peer {
  std::string address;
  std::string name;           // If it was authenticated.
  std::string authorization;  // Credentials that only the target can check.
  std::string user;           // The part of them that a refresh leaves as it is.
  bool tls = false;
};

enum class Side {
  caller,  // At the endpoint's path.
  target,  // At its callback address, or in answer to a poll.
};

struct Arrival {
  ExchangeId exchange{};
  std::string endpoint;
  Side side = Side::caller;
  Peer peer;
  // On the target's side: the sender is known to be the target, without knowing a secret id.
  bool from_target = false;
  http::Headers headers;
  Decoded decoded;
  std::shared_ptr<const routing::Reading> reading;
};

// Sets `reading`, unless it is set or the endpoint uses no property. It is pure, so the shell can
// spare the core this work by doing it first.
void read_properties(const EndpointSettings& endpoint, Arrival& arrival);

// What came of a transmission.
struct Answer {
  std::optional<http::Failure> failure;
  http::ReceivedResponse response;
  std::optional<Decoded> decoded;  // Unset if the body is empty or is not SOAP.
  Duration took{};                 // Set by the core.
};

Answer decode(Result<http::ReceivedResponse, http::Failure> exchanged, const soap::Limits& limits);

class Shell {
 public:
  virtual ~Shell() = default;

  virtual Instant now() = 0;
  // For times that a partner compares with its own clock. Unlike now(), it may step.
  virtual Instant calendar() { return now(); }
  virtual void fill_random(std::span<unsigned char> bytes) = 0;
  virtual void respond(ExchangeId exchange, http::Response response) = 0;
  // Asks for Core::on_hangup(), should that caller hang up before the response.
  virtual void watch(ExchangeId exchange) = 0;
  // Asks for one Core::on_answer(), later. The body has yet to get its Content-Encoding.
  virtual void transmit(TransmissionId transmission, http::Request request) = 0;
};

}  // namespace rmproxy::core
