// What counts as a secret in views and logs.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rmproxy::secrets {

struct Secrecy {
  // By whole words, in any of camelCase, snake_case and kebab-case.
  bool covers(std::string_view name) const;

  std::vector<std::string> names;   // Besides the usual ones.
  std::vector<std::string> values;  // Hidden wherever they stand, as in a fault that echoes one.
};

}  // namespace rmproxy::secrets
