// The commands that look at a running proxy and act on it, all through its JSON API.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

namespace rmproxy::cli {

inline constexpr int exit_failed = 1;
inline constexpr int exit_usage = 2;
inline constexpr int exit_unreachable = 3;
inline constexpr int exit_unwell = 4;  // From status or a salvage: something needs attention.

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
  std::size_t limit = 50;
  bool json = false;
  bool off = false;
  bool read_only = false;
  bool with_secrets = false;
  bool hide_secrets = false;
};

// Each returns its exit code, or throws a Stop.
int show_status(const Order& order);
int show_messages(const Order& order);
int show_token(const Order& order);
int act_on_messages(const Order& order);
int act_on_endpoints(const Order& order);
int migrate_store(const Order& order);
int back_up_store(const Order& order);
int export_store(const Order& order);

// Performs one of them, and turns a Stop into its message and exit code.
int carry_out(int (*command)(const Order&), const Order& order);

}  // namespace rmproxy::cli
