// How to reach a target.
#pragma once

#include <memory>
#include <string>

#include "base/url.h"

namespace rmproxy::http {

// Connections are pooled by host, port and the identity of this object.
struct Transport {
  std::string ca_file;  // Empty: the system's trust store.
  std::string certificate_file;
  std::string key_file;
  std::shared_ptr<const Url> proxy;  // An outbound HTTP proxy.
  std::string proxy_authorization;
};

}  // namespace rmproxy::http
