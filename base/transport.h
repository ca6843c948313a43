// How to reach a target.
#pragma once

#include <memory>
#include <optional>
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
  std::optional<std::string> shared_key;  // If set, TLS trusts this key and no certificate.
};

}  // namespace rmproxy::http
