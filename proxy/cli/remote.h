// How a command finds a running proxy, and asks its API.
#pragma once

#include <boost/json/object.hpp>
#include <optional>
#include <string>

#include "base/http.h"
#include "proxy/cli/order.h"
#include "proxy/options/options.h"

namespace rmproxy::cli {

// The API refused a call.
struct Refused : Stop {
  Refused(int status, const std::string& cause)
      : Stop(status == 400 ? exit_usage : exit_failed, cause), status(status) {}
  int status;
};

// The configuration file cannot be read, so it does not tell where the proxy is.
struct Misconfigured : Stop {
  explicit Misconfigured(const std::string& cause) : Stop(exit_unreachable, cause) {}
};

// Each reads no more of the configuration than it needs, so it works while a partner is down.
Options locate(const Whereabouts& where);
std::string token_of(const Whereabouts& where);

class Remote {
 public:
  explicit Remote(const Whereabouts& where);

  // `path` is below /api/ and need not be encoded. Empty parameters are left out.
  boost::json::object get(const std::vector<std::string>& path, const Parameters& query = {}) const;
  boost::json::object post(const std::vector<std::string>& path, const Parameters& query = {},
                           const std::optional<Bytes>& xml = {}) const;
  Bytes download(const std::vector<std::string>& path, const Parameters& query) const;
  const std::string& url() const { return url_; }
  std::string login_link() const;  // It holds the token.

 private:
  http::ReceivedResponse exchange(http::Request request, const std::vector<std::string>& path,
                                  const Parameters& query) const;
  boost::json::object object_in(const http::ReceivedResponse& response) const;

  std::string url_;
  std::string token_;
  std::string ca_file_;
};

}  // namespace rmproxy::cli
