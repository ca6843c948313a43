// Reads one endpoint. A value comes from its table, else its policy file, else its WSDL, else the
// default.
#pragma once

#include <filesystem>
#include <memory>

#include "proxy/config/table.h"
#include "proxy/config/vocabulary.h"
#include "proxy/engine/options.h"

namespace rmproxy::config {

// What an endpoint's settings depend on outside its own table.
struct Surroundings {
  std::filesystem::path folder;
  const engine::Options& options;
  const Vocabulary& vocabulary;
  bool keep_fetched = false;
};

// Null if it added an error to `findings`.
std::shared_ptr<const core::EndpointSettings> read_endpoint(const Node& node,
                                                            const Surroundings& around,
                                                            Findings& findings);

}  // namespace rmproxy::config
