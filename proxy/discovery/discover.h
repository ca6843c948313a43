// Works out the configuration of one endpoint from nothing but an address.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/result.h"

namespace rmproxy::discovery {

enum class Direction {
  front,  // WS-RM in front of a plain service.
  reach,  // A plain address for a WS-RM partner.
};

struct Request {
  Direction direction = Direction::front;
  std::string location;  // The service's URL, or its WSDL's URL or file.
  std::string listen = "127.0.0.1:8080";
  std::string public_url;
  std::string admin_listen = "127.0.0.1:8081";
  std::string store = "rmproxy-data";
  std::map<std::string, std::string> settings;  // Of the endpoint: "ca", "policy.window".
};

struct Discovery {
  std::string configuration;       // TOML with absolute paths.
  std::vector<std::string> notes;  // What was found out, and how.
};

Result<Discovery> discover(const Request& request);

}  // namespace rmproxy::discovery
