// Everything that a running proxy is told.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "base/log.h"
#include "proxy/core/runtime/settings.h"
#include "proxy/net/server.h"

namespace rmproxy {

// For a store in PostgreSQL.
struct ClusterOptions {
  std::string listen;   // For the other nodes. Empty: a free port on the partners' address.
  std::string address;  // How they reach it. Empty: found out.
  Duration lease{5000};
  bool operator==(const ClusterOptions&) const = default;
};

struct NotifyOptions {
  std::shared_ptr<const Url> url;  // Null: no notices. Its path and query may be secret.
  std::string bearer_token;
  http::Transport transport;
  Duration certificate_warning = std::chrono::days(30);
};

// One that the configuration names.
struct WatchedCertificate {
  std::string thumbprint;  // In hex.
  std::string subject;
  std::string setting;  // The first that names it.
  Instant warn_from;
  Instant expires_at;
};

// Whose actions those under the main admin token are.
inline constexpr std::string_view main_operator = "admin";

struct Options {
  core::Settings core;
  bool names_are_made_up = false;  // From each target, so another name is another endpoint.
  std::string listen = "127.0.0.1:8080";
  net::ServerTls tls;
  unsigned threads = 1;
  Duration idle_timeout{120'000};
  Duration request_timeout{30'000};
  std::filesystem::path store_path;
  std::string store_url;  // Empty: SQLite, in store_path.
  ClusterOptions cluster;

  std::string admin_listen = "127.0.0.1:8081";
  net::ServerTls admin_tls;
  std::filesystem::path admin_token_file;
  std::vector<std::string> admin_hosts;  // Its names, besides localhost and IP addresses.
  std::vector<std::string> operators;    // Each has a token under its name.

  NotifyOptions notify;
  std::vector<WatchedCertificate> certificates;

  log::Level log_level = log::Level::info;
  log::Format log_format = log::Format::text;
};

}  // namespace rmproxy
