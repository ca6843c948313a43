// What a balancer in front of the proxy says of a request's sender.
#pragma once

#include <string>
#include <vector>

#include "proxy/security/addresses.h"

namespace rmproxy::http {
struct ReceivedRequest;
}

namespace rmproxy::security {

struct Forwarding {
  std::vector<AddressRange> trusted_proxies;
  std::string certificate_header;  // Holds the subject that the balancer has verified.

  // If the request comes from a trusted proxy, gives it its sender's address, scheme and
  // certificate. Either way it loses the forwarding headers, but for what was believed of them.
  void apply(http::ReceivedRequest& request) const;
};

}  // namespace rmproxy::security
