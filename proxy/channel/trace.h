// The wire trace: logs each HTTP message of the endpoints for which it is on, credentials hidden.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <unordered_map>

#include "proxy/secrets/secrecy.h"
#include "proxy/core/runtime/shell.h"

namespace rmproxy::channel {

class Trace {
 public:
  explicit Trace(const secrets::Secrecy& secrecy) : secrecy_(secrecy) {}

  void set(const std::string& endpoint, bool on);
  bool covers(const std::string& endpoint) const { return endpoints_.contains(endpoint); }

  void on_arrival(const Arrival& arrival);
  void on_response(ExchangeId exchange, const http::Response& response);
  // Makes `on_answer` log the answer too.
  void on_request(const std::string& endpoint, const http::Request& request,
                  std::function<void(Answer&&)>& on_answer);

 private:
  struct Traced {
    std::string endpoint;
    secrets::Secrecy secrecy;  // With the request's secrets, which its response may repeat.
  };

  const secrets::Secrecy& secrecy_;
  std::set<std::string> endpoints_;
  std::unordered_map<ExchangeId, Traced> exchanges_;
  std::uint64_t requests_ = 0;
};

}  // namespace rmproxy::channel
