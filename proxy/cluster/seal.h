// What nodes send each other: a request or a response, encrypted and authenticated with a secret
// that only the database's users know. So they need no certificates of their own.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/http.h"

namespace rmproxy::cluster {

// What is sealed for one `occasion` opens for no other.
struct SealKey {
  std::string_view secret;
  std::string_view occasion;
};

Bytes seal(const SealKey& key, const http::ReceivedRequest& request);
Bytes seal(const SealKey& key, const http::Response& response);
std::optional<http::ReceivedRequest> unseal_request(const SealKey& key, std::string_view sealed);
std::optional<http::Response> unseal_response(const SealKey& key, std::string_view sealed);

// Admits each serial number once, in nearly any order.
class ReplayGuard {
 public:
  bool admit(std::uint64_t serial) {
    if (has_passed(serial)) return false;
    latest_[serial % latest_.size()] = serial;
    return true;
  }
  bool has_passed(std::uint64_t serial) const { return latest_[serial % latest_.size()] >= serial; }

 private:
  std::vector<std::uint64_t> latest_ = std::vector<std::uint64_t>(1U << 16U);
};

}  // namespace rmproxy::cluster
