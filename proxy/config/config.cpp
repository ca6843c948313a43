// Reads the tables outside the endpoints, and checks what concerns more than one endpoint.
#include "proxy/config/config.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <thread>

#include "proxy/config/audit.h"
#include "proxy/config/endpoint.h"
#include "proxy/config/files.h"
#include "proxy/config/includes.h"
#include "proxy/config/message_box.h"
#include "proxy/config/safeguards.h"
#include "proxy/config/table.h"
#include "proxy/config/watched_certificates.h"
#include "proxy/net/client.h"
#include "proxy/secrets/redaction.h"
#include "proxy/secrets/secret_finder.h"

namespace rmproxy::config {
namespace {

struct Listener {
  std::string host;
  std::string port;

  explicit Listener(const std::string& address)
      : host(address.substr(0, address.rfind(':'))), port(address.substr(host.size() + 1)) {}

  bool on_every_address() const { return host == "0.0.0.0" || host == "[::]"; }
  bool on_loopback() const { return Url::parse("http://" + host)->is_loopback(); }
  std::string canonical_host() const { return host == "localhost" ? "127.0.0.1" : host; }
  bool clashes_with(const Listener& other) const {
    return port != "0" && port == other.port &&
           (canonical_host() == other.canonical_host() || on_every_address() ||
            other.on_every_address());
  }
};

void settle_server(Table& server, const Options& options, const LoadOptions& how) {
  server.require_with("certificate", "key");
  server.require_with("key", "certificate");
  server.require_with("client_ca", "certificate");
  server.require_with("certificate_header", "trusted_proxies");

  Listener listener(options.listen);
  if (listener.port == "0" && !how.bound_url.empty()) listener.port = Listener(how.bound_url).port;
  if (listener.on_every_address()) {
    listener.host = listener.host == "[::]" ? "[::1]" : "127.0.0.1";
    if (!server.has("public_url")) {
      server.warn("listen", "published WSDLs will name a loopback address; set public_url");
    }
  }
  const std::string_view scheme = server.has("certificate") ? "https" : "http";
  if (!server.has("public_url") && listener.port == "0") {
    // No URL has port 0; the real one follows once the listener is open.
    server.imply("public_url", fmt::format("{}://{}", scheme, listener.host), "listen");
  }
  server.imply("public_url", fmt::format("{}://{}:{}", scheme, listener.host, listener.port),
               "listen");
}

void settle_admin(Table& admin, const Options& options) {
  admin.require_with("certificate", "key");
  admin.require_with("key", "certificate");

  const Listener listener(options.admin_listen);
  if (listener.clashes_with(Listener(options.listen))) {
    admin.refuse("listen", fmt::format("port {} is also that of [server] listen", listener.port));
  }
  if (!listener.on_loopback() && !admin.has("certificate")) {
    admin.warn("listen", "the token will cross the network in the clear; set certificate and key");
  }
}

void settle_notify(Table& notify, const NotifyOptions& options) {
  for (const char* key : {"bearer_token", "ca", "proxy"}) notify.require_with(key, "url");
  if (!options.transport.ca_file.empty()) {
    if (const Result<> usable = net::check_transport(options.transport); !usable) {
      notify.refuse("ca", usable.error().message);
    }
  }
  if (notify.has("bearer_token") && options.url && !options.url->tls &&
      !options.url->is_loopback()) {
    notify.warn("url", "the token will cross the network in the clear; use https");
  }
}

void read_globals(const Node& root, const std::filesystem::path& folder, const LoadOptions& how,
                  Configuration& configuration, Findings& findings) {
  Options& options = configuration.options;
  options.threads = std::clamp(std::thread::hardware_concurrency(), 2U, 9U) - 1;
  options.store_path = folder / "data";
  options.admin_token_file = folder / "admin.token";

  const std::vector<Schema> schemas = global_schemas(options, folder);
  std::vector<std::string_view> known{"endpoint", "include", "namespaces", "property"};
  for (const Schema& schema : schemas) {
    known.push_back(schema.name);
    Table table(schema.name, schema, root[schema.name], findings);
    if (schema.name == "server") settle_server(table, options, how);
    if (schema.name == "admin") settle_admin(table, options);
    if (schema.name == "notify") settle_notify(table, options.notify);
    if (schema.name == "cluster") table.require_with("address", "listen");
    if (schema.name == "cluster" && options.store_url.empty()) continue;
    table.show(schema.name + ".", configuration.shown);
  }
  for (const Node& node : root.children) {
    if (std::ranges::count(known, node.key) != 0) continue;
    findings.errors.push_back(
        fmt::format("{}: {}: {}", node.origin, node.key, advice_on_unknown(node.key, known)));
  }
}

void read_endpoints(const EndpointTables& tables, Surroundings around, core::Settings& settings,
                    Findings& findings) {
  const Node& endpoints = tables.all;
  std::map<std::string, std::string> owners;  // By path, less any slash at its end.
  for (const Node& node : endpoints.children) {
    around.folder = tables.folders.at(node.key);
    const auto endpoint = read_endpoint(node, around, findings);
    if (!endpoint) continue;
    const std::string path = endpoint->path.substr(0, endpoint->path.find_last_not_of('/') + 1);
    settings.endpoints.push_back(endpoint);
    if (endpoint->path.empty()) continue;
    if (const auto [owner, is_new] = owners.emplace(path, endpoint->name); !is_new) {
      findings.errors.push_back(fmt::format("{}: [endpoint.{}] path: {} is taken by [endpoint.{}]",
                                            node["path"].origin, node.key, endpoint->path,
                                            owner->second));
    }
  }
  if (findings.errors.empty()) read_message_box(endpoints, around.vocabulary, settings, findings);
  for (const auto& endpoint : std::vector(settings.endpoints)) {
    if (!endpoint->listener) continue;
    settings.endpoints.push_back(endpoint->listener);
    if (const Node& other = endpoints[endpoint->listener->name]; !other.key.empty()) {
      findings.errors.push_back(fmt::format(
          "{}: [endpoint.{}]: that name is taken by the callback_target of [endpoint.{}]",
          other.origin, other.key, endpoint->name));
    }
  }
}

// So that they are hidden wherever a target repeats them.
void note_own_secrets(core::Settings& settings) {
  std::set<std::string> values;
  for (const auto& endpoint : settings.endpoints) {
    if (endpoint->login) {
      for (std::string& secret : endpoint->login->secrets()) values.insert(std::move(secret));
    }
    const wss::TokenSupply* tokens =
        endpoint->security ? endpoint->security->tokens.get() : nullptr;
    if (tokens != nullptr && !tokens->sts_password.empty()) values.insert(tokens->sts_password);
    if (!endpoint->target) continue;
    for (const std::string_view secret : secrets::find_secrets(
             endpoint->target->text, settings.secrecy, secrets::Labels::in_queries)) {
      values.emplace(secret);
    }
  }
  settings.secrecy.values.assign(values.begin(), values.end());
}

}  // namespace

Result<Configuration> load_text(std::string_view text, const std::filesystem::path& file,
                                const LoadOptions& how) {
  const Result<Node> root = parse_toml(text, file.string());
  if (!root) return root.error();
  const std::filesystem::path folder =
      (std::filesystem::current_path() / file).lexically_normal().parent_path();

  Configuration configuration;
  Findings findings;
  read_globals(*root, folder, how, configuration, findings);
  const Vocabulary vocabulary = read_vocabulary(*root, findings, configuration.shown);
  configuration.properties = std::make_shared<const routing::Properties>(vocabulary.properties);
  settle_audit((*root)["audit"], vocabulary, configuration.options.core, findings);
  Transports transports;
  const Surroundings around{folder, configuration.options, vocabulary, transports,
                            how.keep_fetched};
  core::Settings& settings = configuration.options.core;
  const EndpointTables endpoints =
      how.with_endpoints ? gather_endpoints(*root, folder, findings) : EndpointTables();
  if (how.with_endpoints) read_endpoints(endpoints, around, settings, findings);
  if (!Listener(configuration.options.listen).on_loopback()) {
    check_strangers(endpoints.all, settings, findings);
  }
  note_own_secrets(settings);

  if (!findings.errors.empty()) {
    return Error{secrets::redacted_urls(fmt::format("{}", fmt::join(findings.errors, "\n")),
                                        settings.secrecy)};
  }
  if (how.with_endpoints) {
    configuration.options.certificates =
        certificates_named_in(configuration.options, configuration.shown);
  }
  if (settings.endpoints.empty()) {
    findings.warnings.push_back(file.string() + ": there is no [endpoint.NAME] to serve");
  }
  for (const std::string& warning : findings.warnings) {
    configuration.warnings.push_back(secrets::redacted_urls(warning, settings.secrecy));
  }
  return configuration;
}

Result<Configuration> load_file(const std::filesystem::path& file, const LoadOptions& how) {
  const Result<std::string> text = read_file(file);
  if (!text) return text.error();
  return load_text(*text, file, how);
}

}  // namespace rmproxy::config
