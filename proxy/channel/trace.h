// The wire trace: logs each HTTP message of the endpoints for which it is on, credentials hidden.
//
// Threads: any.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "base/http.h"
#include "proxy/secrets/secrecy.h"

namespace rmproxy::channel {

// One exchange whose request has been logged.
struct Trace {
  void log(std::string_view what, const http::Headers& headers, const Chunks& body) const;

  std::string endpoint;
  std::string label;
  secrets::Secrecy secrecy;  // With the request's secrets, which its response may repeat.
};

class Tracer {
 public:
  void set(const std::string& endpoint, bool on);
  void clear();
  // Null unless it is on. `way` is "in" or "out".
  std::shared_ptr<const Trace> begin(const std::string& endpoint, std::string_view way,
                                     std::string_view partner, const http::Headers& headers,
                                     const Chunks& body, const secrets::Secrecy& secrecy);
  bool is_on() const { return is_on_; }

 private:
  std::atomic<bool> is_on_ = false;
  std::mutex mutex_;
  std::set<std::string> endpoints_;
  std::uint64_t exchanges_ = 0;
};

}  // namespace rmproxy::channel
