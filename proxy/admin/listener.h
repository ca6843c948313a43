// The admin listener: health, metrics, the status page and the API.
//
// Threads: the main loop.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "proxy/admin/access.h"
#include "proxy/admin/cluster_api.h"
#include "proxy/admin/notifier.h"

namespace rmproxy::admin {

class Listener {
 public:
  static Result<std::unique_ptr<Listener>> start(net::Loop& loop, engine::Engine& engine,
                                                 const Options& options);
  Listener(net::Loop& loop, engine::Engine& engine, const Options& options, Access access);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  const std::string& url() const { return url_; }
  const std::string& token() const { return access_.token(); }
  Api& api() { return api_; }
  void speak_for_cluster(net::Loop& loop, cluster::Node& node) {
    notifier_.speak_for(cluster_.emplace(loop, node, api_));
  }

  // Reads the token and the certificate again. They are taken only if `rest` succeeds too.
  Result<> reconfigure(const Options& options, const std::function<Result<>()>& rest);

 private:
  void handle(const http::ReceivedRequest& request,
              const std::shared_ptr<net::Responder>& responder);
  std::optional<http::Response> screen(const http::ReceivedRequest& head);  // On any thread.
  http::Response health();

  std::mutex access_mutex_;  // Held to change `access_`, and by other threads to read it.
  Access access_;
  Api api_;
  std::optional<ClusterApi> cluster_;
  Notifier notifier_;
  std::string url_;
  std::filesystem::path address_file_;
  net::ServerTls tls_;
  std::unique_ptr<net::Server> server_;
};

}  // namespace rmproxy::admin
