// HTTP messages as plain values, shared by the code that decides and the code that does I/O.
#pragma once

#include <memory>
#include <string>

#include "base/bytes.h"
#include "base/headers.h"
#include "base/result.h"
#include "base/time.h"
#include "base/transport.h"
#include "base/url.h"

namespace rmproxy::http {

// Received messages carry no framing or hop-by-hop header. Those that are sent get theirs, and
// Host, from the network layer.

struct ReceivedRequest {
  std::string method;
  std::string target;  // Path and query.
  Headers headers;
  Bytes body;
  std::string peer_address;  // Without the port.
  bool tls = false;
  std::string client_certificate;  // The verified subject (RFC 2253), if one was shown.
  std::string principal;           // The verified Kerberos name, if a ticket was shown.
};

struct Response {
  int status = 200;
  Headers headers;
  Chunks body;
};

struct Request {
  std::string method = "POST";
  std::shared_ptr<const Url> url;
  std::shared_ptr<const Transport> transport;  // Null: the defaults.
  Headers headers;
  Chunks body;
  Duration timeout{60'000};  // For the whole exchange.
};

struct ReceivedResponse {
  int status = 0;
  Headers headers;
  Bytes body;
};

struct Failure {
  enum class Kind {
    not_sent,    // The target cannot have acted: the request was not written in full, or TLS
                 // refused our certificate.
    unanswered,  // Written, and then the connection broke or the response was unreadable.
    timed_out,   // Written, and no response came in time.
  };
  Kind kind = Kind::not_sent;
  std::string cause;
};

using Exchanged = Result<ReceivedResponse, Failure>;

// Whether its login belongs to the connection rather than to the request, as NTLM's does.
inline bool logs_connection_in(const Headers& request) {
  return std::ranges::any_of(request, [](const Header& header) {
    const std::string_view value = header.value;
    return equal_ignoring_case(header.name, "Authorization") &&
           is_one_of(value.substr(0, value.find_first_of(" \t")),
                     {"NTLM", "Negotiate", "Kerberos", "Nego2"});
  });
}

}  // namespace rmproxy::http
