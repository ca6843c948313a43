// What an operator asks of a command, and the exit codes that it may end with.
#pragma once

#include <cstddef>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/result.h"

namespace rmproxy::cli {

inline constexpr int exit_failed = 1;
inline constexpr int exit_usage = 2;
inline constexpr int exit_unreachable = 3;
inline constexpr int exit_unwell = 4;  // From status or a salvage: something needs attention.

// Ends a command with this text and exit code.
struct Stop : std::runtime_error {
  Stop(int exit_code, const std::string& cause) : std::runtime_error(cause), exit_code(exit_code) {}
  int exit_code;
};

template <typename T>
T or_stop(Result<T> result, int exit_code = exit_failed) {
  if (!result) throw Stop(exit_code, result.error().message);
  return std::move(*result);
}

using Parameters = std::map<std::string, std::string>;

// What is left empty is found from the rest, or from the current folder.
struct Whereabouts {
  std::string configuration;
  std::string store;
  std::string admin;
  std::string token_file;
  std::string ca_file;
};

struct Order {
  Whereabouts where;
  std::string verb;                   // The command's name.
  std::vector<std::string> subjects;  // Ids, or the names of endpoints.
  Parameters filter;
  std::string file;  // To read an envelope or an audit trail from, or to write a download to.
  std::string operator_name;
  std::string pause_for;
  std::string pause_until;
  std::size_t limit = 50;
  bool json = false;
  bool off = false;
  bool dry_run = false;
  bool only_envelope = false;
  bool read_only = false;
  bool with_secrets = false;
  bool hide_secrets = false;
};

}  // namespace rmproxy::cli
