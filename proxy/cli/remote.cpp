#include "proxy/cli/remote.h"

#include <fmt/core.h>

#include <boost/json/parse.hpp>

#include "proxy/admin/access.h"
#include "proxy/config/config.h"
#include "proxy/config/files.h"
#include "proxy/discovery/discover.h"
#include "proxy/net/client.h"

namespace rmproxy::cli {
namespace {

constexpr const char* local_configuration = "rmproxy.toml";
constexpr const char* system_configuration = "/etc/rmproxy/rmproxy.toml";
constexpr std::size_t max_answer_size = std::size_t{4} << 30;  // An export has whole messages.

Options options_beside(const std::filesystem::path& store) {
  return {.store_path = store, .admin_token_file = store / "admin.token"};
}

Options options_in(const std::string& file) {
  Result<config::Configuration> loaded = config::load_file(file, {.with_endpoints = false});
  if (!loaded) throw Misconfigured(loaded.error().message);
  return std::move(loaded->options);
}

}  // namespace

Options locate(const Whereabouts& where) {
  if (!where.configuration.empty()) return options_in(where.configuration);
  if (!where.store.empty()) return options_beside(where.store);
  const std::filesystem::path quick_store = discovery::Request{}.store;
  if (std::filesystem::exists(admin::address_file(quick_store))) return options_beside(quick_store);
  if (std::filesystem::exists(local_configuration)) return options_in(local_configuration);
  if (std::filesystem::exists(quick_store)) return options_beside(quick_store);
  if (std::filesystem::exists(system_configuration)) return options_in(system_configuration);
  throw Stop(exit_unreachable,
             "no proxy was found: run this in its folder, or name its configuration with --config");
}

std::string token_of(const Whereabouts& where) {
  const std::string file =
      where.token_file.empty() ? locate(where).admin_token_file.string() : where.token_file;
  return or_stop(admin::read_token(file), exit_unreachable);
}

Remote::Remote(const Whereabouts& where) : url_(where.admin), ca_file_(where.ca_file) {
  if (url_.empty()) {
    const Options options = locate(where);
    const Result<std::string> address = config::read_file(admin::address_file(options.store_path));
    if (!address) {
      throw Stop(exit_unreachable,
                 fmt::format("no proxy is seen running on the store {}: {}",
                             options.store_path.string(), address.error().message));
    }
    url_ = trim(*address);
    if (ca_file_.empty()) ca_file_ = options.admin_tls.certificate_file;
  }
  if (url_.find("://") == std::string::npos) url_.insert(0, "http://");
  if (url_.ends_with('/')) url_.pop_back();
  token_ = token_of(where);
}

std::string Remote::login_link() const { return admin::login_link(url_, token_); }

boost::json::object Remote::get(const std::vector<std::string>& path,
                                const Parameters& query) const {
  return object_in(exchange({.method = "GET"}, path, query));
}

boost::json::object Remote::post(const std::vector<std::string>& path, const Parameters& query,
                                 const std::optional<Bytes>& xml) const {
  http::Request request;
  if (xml) request = {.headers = {{"Content-Type", "application/xml"}}, .body = {*xml}};
  return object_in(exchange(std::move(request), path, query));
}

Bytes Remote::download(const std::vector<std::string>& path, const Parameters& query) const {
  const http::ReceivedResponse response = exchange({.method = "GET"}, path, query);
  if (http::find(response.headers, "Content-Disposition").empty()) object_in(response);
  return response.body;
}

http::ReceivedResponse Remote::exchange(http::Request request, const std::vector<std::string>& path,
                                        const Parameters& query) const {
  std::string address = url_ + "/api";
  for (const std::string& segment : path) address += '/' + admin::percent_encoded(segment);
  char separator = '?';
  for (const auto& [name, value] : query) {
    if (!value.empty())
      address += std::exchange(separator, '&') + name + '=' + admin::percent_encoded(value);
  }

  request.url = std::make_shared<Url>(or_stop(Url::parse(address), exit_unreachable));
  request.transport = std::make_shared<http::Transport>(http::Transport{ca_file_});
  request.headers.push_back({"Authorization", "Bearer " + token_});
  http::Exchanged response = net::fetch(std::move(request), {.max_body_size = max_answer_size});
  if (!response) {
    throw Stop(exit_unreachable,
               fmt::format("the proxy at {} does not answer: {}", url_, response.error().cause));
  }
  return std::move(*response);
}

// Throws unless it is a success.
boost::json::object Remote::object_in(const http::ReceivedResponse& response) const {
  boost::json::error_code not_json;
  boost::json::value body = boost::json::parse(response.body.view(), not_json);
  if (!body.is_object() || (response.status >= 300 && !body.get_object().contains("error"))) {
    throw Stop(exit_unreachable,
               fmt::format("{} is not the admin listener: HTTP {}", url_, response.status));
  }
  if (response.status == 401) {
    throw Stop(exit_unreachable,
               "the proxy does not know this token; SIGHUP makes it read a new one");
  }
  if (response.status >= 300) throw Refused(response.status, body.at("error").as_string().c_str());
  return std::move(body.get_object());
}

}  // namespace rmproxy::cli
