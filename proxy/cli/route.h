// rmproxy route: explains who would get a message, and sends nothing.
#pragma once

#include <string>

namespace rmproxy::cli {

struct RouteRequest {
  std::string config_file;
  std::string message_file;
  std::string source;  // Empty: the first endpoint that publishes.
  std::string action;  // For a message with no wsa:Action.
  std::string caller = "127.0.0.1";
  std::string addressee;
};

int route(const RouteRequest& request);

}  // namespace rmproxy::cli
