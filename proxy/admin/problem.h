// Something that needs an operator's attention, as a notice tells of it.
#pragma once

#include <map>
#include <string>

namespace rmproxy::admin {

struct Problem {
  std::string kind;
  std::string endpoint;  // Empty if it is about no single one.
  std::string text;      // Our own words: it quotes no message, fault or URL.
};

// By an id that stays the same for as long as the problem lasts.
using Problems = std::map<std::string, Problem>;

}  // namespace rmproxy::admin
