// rmproxy policy: the policy of each port of a WSDL, or of a policy file.
#pragma once

#include <string>
#include <vector>

namespace rmproxy::cli {

struct PolicyRequest {
  std::string location;
  bool json = false;
  std::string ca_file;
  std::vector<std::string> allow_imports;
};

int show_policy(const PolicyRequest& request);

}  // namespace rmproxy::cli
