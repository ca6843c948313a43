// Reads one endpoint. A value comes from its table, else its policy file, else its WSDL, else the
// default.
#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "proxy/config/table.h"
#include "proxy/config/vocabulary.h"
#include "proxy/options/options.h"

namespace rmproxy::config {

// Endpoints that reach their targets in the same way get the same object, and so share connections.
class Transports {
 public:
  std::shared_ptr<const http::Transport> like(const http::Transport& transport);

 private:
  std::map<std::array<std::string, 5>, std::shared_ptr<const http::Transport>> known_;
};

// What an endpoint's settings depend on outside its own table.
struct Surroundings {
  std::filesystem::path folder;
  const Options& options;
  const Vocabulary& vocabulary;
  Transports& transports;
  bool keep_fetched = false;
};

// Null if it added an error to `findings`.
std::shared_ptr<const core::EndpointSettings> read_endpoint(const Node& node,
                                                            const Surroundings& around,
                                                            Findings& findings);

}  // namespace rmproxy::config
