// Completes an endpoint's settings, and refuses those that cannot work together.
#include "proxy/config/endpoint.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "policy/security_report.h"
#include "proxy/config/access.h"
#include "proxy/config/contract.h"
#include "proxy/config/message_security.h"
#include "proxy/config/message_tokens.h"
#include "proxy/config/oauth2.h"
#include "proxy/config/publication.h"
#include "proxy/config/units.h"
#include "proxy/net/client.h"
#include "proxy/secrets/redaction.h"

namespace rmproxy::config {
namespace {

// A name stands in URLs, in metrics and on the command line.
bool is_endpoint_name(std::string_view name) {
  const auto is_allowed = [](unsigned char c) {
    return c >= 0x80 || std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
  };
  return !name.empty() && !name.starts_with('.') && std::ranges::all_of(name, is_allowed);
}

class EndpointReader {
 public:
  EndpointReader(const Node& node, const Surroundings& around, Findings& findings)
      : node_(node),
        around_(around),
        findings_(findings),
        earlier_errors_(findings.errors.size()),
        table_("endpoint." + node.key, endpoint_schema(draft_, around.folder), node, findings,
               {"policy", "subscribe", "caller", "security", "caller_security", "sts", "oauth2",
                "jwt"}),
        policy_(table_.title() + ".policy", policy_schema(draft_, around.folder), node["policy"],
                findings),
        security_(table_.title() + ".security", security_schema(draft_, around.folder),
                  node["security"], findings),
        caller_security_(table_.title() + ".caller_security",
                         caller_security_schema(draft_.caller_security, around.folder),
                         node["caller_security"], findings),
        sts_(table_.title() + ".sts", sts_schema(draft_.saml, around.folder), node["sts"],
             findings),
        oauth2_(table_.title() + ".oauth2", oauth2_schema(draft_.oauth2, around.folder),
                node["oauth2"], findings),
        jwt_(table_.title() + ".jwt", jwt_schema(draft_.jwt, around.folder), node["jwt"],
             findings) {
    draft_.security.is_given = !node["security"].key.empty();
    draft_.caller_security.is_given = !node["caller_security"].key.empty();
    draft_.saml.has_sts = !node["sts"].key.empty();
    settings_.name = node.key;
    draft_.written_target = settings_.target;
    settings_.sets_max_in_flight = table_.has("max_in_flight");
    subscribes_ = !node["subscribe"].key.empty();
  }

  std::shared_ptr<const core::EndpointSettings> read() {
    // Each step relies on those before it.
    for (const auto step : {&EndpointReader::check_path, &EndpointReader::settle_transport,
                            &EndpointReader::settle_versions, &EndpointReader::read_contracts,
                            &EndpointReader::settle_role, &EndpointReader::check_target,
                            &EndpointReader::settle_return_addresses, &EndpointReader::check_timers,
                            &EndpointReader::settle_access, &EndpointReader::settle_correlation,
                            &EndpointReader::settle_session, &EndpointReader::settle_listener}) {
      if (failed()) return nullptr;
      (this->*step)();
    }
    if (failed()) return nullptr;
    table_.show("", settings_.shown);
    settings_.shown.insert(settings_.shown.end(), callers_shown_.begin(), callers_shown_.end());
    policy_.show("policy.", settings_.shown);
    if (draft_.saml.has_sts) sts_.show("sts.", settings_.shown);
    if (draft_.login.tokens) oauth2_.show("oauth2.", settings_.shown);
    if (draft_.gate.jwt) jwt_.show("jwt.", settings_.shown);
    show_security();
    show_operations();
    hide_queries(settings_.shown);
    settings_.published = publish_endpoint(settings_, wsdl_, public_url(), callers_version_);
    return std::make_shared<const core::EndpointSettings>(std::move(settings_));
  }

 private:
  bool failed() const { return findings_.errors.size() > earlier_errors_; }
  const std::string& public_url() const { return around_.options.core.public_url; }

  void hide_queries(std::vector<core::ShownSetting>& shown) const {
    for (core::ShownSetting& setting : shown) {
      setting.value = secrets::redacted_urls(setting.value, around_.options.core.secrecy);
      setting.origin = secrets::redacted_urls(setting.origin, around_.options.core.secrecy);
    }
  }

  void check_path() {
    if (!is_endpoint_name(settings_.name)) {
      table_.refuse("name", "may have only letters, digits, \"-\", \"_\" and \".\"");
    }
    if (table_.has("stored_as") && !is_endpoint_name(settings_.stored_as)) {
      table_.refuse("stored_as",
                    "must be an endpoint's name, such as the one that this had before");
    }
    if (!table_.has("path") && !subscribes_) {
      table_.refuse("path", fmt::format("is missing; callers post to it, as in path = \"/{}\"",
                                        settings_.name));
    } else if ((settings_.path + "/").starts_with("/rmproxy/")) {
      table_.refuse("path", "paths under /rmproxy/ are the proxy's own");
    }
  }

  void settle_transport() {
    table_.require_with("client_certificate", "client_key");
    table_.require_with("client_key", "client_certificate");
    settle_proxy_login(draft_, table_);
    if (failed()) return;
    if (table_.has("ca") || table_.has("client_key")) {
      if (const Result<> usable = net::check_transport(draft_.transport); !usable) {
        table_.refuse(table_.has("client_key") ? "client_certificate" : "ca",
                      usable.error().message);
      }
    }
    settings_.transport = around_.transports.like(draft_.transport);
    if (!node_["oauth2"].key.empty()) settle_oauth2(draft_, table_, oauth2_);
    if (!node_["jwt"].key.empty()) settle_jwt(draft_, table_, jwt_);
  }

  void settle_versions() {
    for (const std::string key : {"acknowledgement_address", "reply_address"}) {
      if (policy_.text_of(key) != soap::anonymous_address(AddressingVersion::v2004_08)) {
        continue;
      }
      policy_.imply("addressing", "2004/08", key);
      policy_.imply("version", "1.0", key);
    }
  }

  void read_contracts() {
    auto [wsdl, file] =
        apply_contracts(draft_, table_, policy_,
                        {settings_.transport, draft_.allow_imports, around_.options.store_path,
                         around_.keep_fetched, wsdl_login(draft_, draft_.wsdl)});
    wsdl_ = std::move(wsdl);
    policy_file_ = std::move(file);
  }

  void settle_role() {
    if (!settings_.target && !subscribes_) table_.imply("publish", "true", "no target");
    if (table_.has("emits") && !subscribes_) table_.refuse("emits", "needs subscribe as well");
    if (!settings_.publishes) {
      if (table_.has("deliver_to"))
        table_.refuse("deliver_to", "is for an endpoint that publishes");
      return;
    }
    for (const char* key : {"target", "to", "send", "subscribe", "correlate", "strip_headers",
                            "expire_after", "security", "sts", "oauth2"}) {
      if (node_[key].key.empty()) continue;
      table_.refuse(key,
                    "an endpoint that publishes sends nothing itself; give this one a target, "
                    "or move the key to a subscriber");
    }
    // What its WSDL or its policy says of a service is for the subscribers to follow.
    settings_.target = nullptr;
    settings_.send = core::Send::plain;
    settings_.policy.acknowledgement_address = settings_.policy.reply_address = {};
    for (core::Operation& operation : settings_.operations) operation.send.reset();
  }

  void check_target() {
    if (settings_.publishes) return;
    if (!settings_.target) {
      table_.refuse("target", "is missing; give the service's URL, or a wsdl that has it");
      return;
    }
    const Url& target = *settings_.target;
    const Result<Url> own = Url::parse(public_url() + settings_.path);
    if (own && !settings_.path.empty() && own->covers(target) && own->path() == target.path()) {
      table_.refuse("target",
                    "is this endpoint's own address, so messages would go round for ever; listen "
                    "on another port");
    }
    if (settings_.policy.uses_sequence_ssl && !target.tls) {
      policy_.warn("uses_sequence_ssl", "the target is not an https address");
    }
  }

  void settle_return_addresses() {
    core::Policy& policy = settings_.policy;
    // WCF refuses a sequence whose acknowledgements and replies go to different addresses.
    if (sends_reliably(settings_) && policy_.has("acknowledgement_address")) {
      policy_.imply("reply_address", policy_.text_of("acknowledgement_address"),
                    "acknowledgement_address");
    }
    settle_callback("acknowledgement_address", policy.acknowledgement_address);
    if (!failed()) settle_callback("reply_address", policy.reply_address);
  }

  void settle_callback(std::string_view key, core::ReturnAddress& address) {
    if (address.kind != core::ReturnAddress::Kind::callback) return;
    if (address.url.empty()) {
      address.url = public_url() + encode_path(core::callback_path(settings_.name));
    }
    const Result<Url> url = Url::parse(address.url);
    if (url && url->is_loopback() && !settings_.target->is_loopback()) {
      policy_.refuse(key,
                     fmt::format("{} cannot call back to the loopback address {}; set [server] "
                                 "public_url to where partners reach this proxy",
                                 settings_.target->host, address.url));
    }
  }

  void check_timers() {
    const core::Policy& policy = settings_.policy;
    const Duration resend = policy.acknowledgement_interval + policy.base_retransmission_interval;
    if (sends_reliably(settings_) && policy.inactivity_timeout <= resend) {
      policy_.warn("inactivity_timeout",
                   fmt::format("ends a silent sequence before its first resend, at {}; shorten "
                               "base_retransmission_interval",
                               format_duration(resend)));
    }
  }

  void settle_access() {
    policy::Security demanded = wsdl_ ? wsdl_->terms.security : policy::Security();
    const bool file_decides = policy_file_ && policy_file_->terms.protection() != nullptr;
    if (!settings_.publishes) {
      settle_security(draft_, table_, security_, file_decides ? policy_file_ : wsdl_, demanded);
      settle_tokens(draft_, {table_, security_, sts_}, wsdl_ ? wsdl_->port.principal : "");
    }
    callers_version_ = settle_caller_security(draft_, caller_security_, public_url());
    if (failed()) return;
    settle_login(draft_, table_, demanded);
    callers_shown_ = settle_gate(draft_, table_, node_, around_.folder, around_.options, findings_);
  }

  void settle_correlation() {
    if (!table_.has("correlate")) return;
    Result<routing::CorrelationSet> set = around_.vocabulary.correlation_set(draft_.correlate);
    if (!set) return table_.refuse("correlate", set.error().message);
    settings_.correlate = std::make_shared<const routing::CorrelationSet>(std::move(*set));
    settings_.properties = std::make_shared<const routing::Properties>(
        around_.vocabulary.properties.only(draft_.correlate));
  }

  void settle_session() {
    const bool is_per_exchange = settings_.sequence == core::SequenceScope::per_exchange;
    if (wsdl_ && wsdl_->port.uses_session && sends_reliably(settings_) && !is_per_exchange) {
      table_.imply("session", "true", "WSDL " + table_.text_of("wsdl"));
    }
    if (settings_.keeps_session && (is_per_exchange || !sends_reliably(settings_))) {
      table_.refuse("session",
                    R"(needs send = "reliable", and a sequence that is not "per-exchange")");
    }
  }

  void settle_listener() {
    if (!draft_.callback_target) {
      if (!draft_.callbacks.empty() && settings_.target) {
        table_.warn("callback_target",
                    "is missing, so the messages that the service starts are kept as unmatched");
      }
      return;
    }
    if (settings_.policy.reply_address.kind == core::ReturnAddress::Kind::anonymous) {
      return table_.refuse("callback_target",
                           R"(needs a way for the target to reach us; set policy.reply_address )"
                           R"(to "callback" or "poll")");
    }
    core::EndpointSettings listener{.name = core::listener_name(settings_.name),
                                    .target = draft_.callback_target,
                                    .transport = around_.transports.like({}),
                                    .operations = draft_.callbacks,
                                    .reply_timeout = settings_.reply_timeout,
                                    .delivery_timeout = settings_.delivery_timeout,
                                    .success = settings_.success,
                                    .in_doubt = settings_.in_doubt,
                                    .stop_on_failure = settings_.stop_on_failure,
                                    .max_backlog = settings_.max_backlog};
    listener.policy.delivery_assurance = settings_.policy.delivery_assurance;
    listener.shown = {{"target", listener.target->text, table_.title() + ".callback_target"}};
    hide_queries(listener.shown);
    settings_.listener = std::make_shared<const core::EndpointSettings>(std::move(listener));
  }

  void show_security() {
    const auto show = [&](const std::string& side, const Table& table, const auto& party) {
      if (!party) return;
      const policy::Protection& protection = party->protection;
      settings_.shown.push_back(
          {side + ".binding", binding_name(protection.binding), "its policy"});
      settings_.shown.push_back({side + ".suite", suite_name(protection.suite), "its policy"});
      table.show(side + ".", settings_.shown);
    };
    show("security", security_, settings_.security);
    show("caller_security", caller_security_, settings_.caller_security);
  }

  void show_operations() {
    for (const core::Operation& operation : settings_.operations) {
      settings_.shown.push_back(
          {.name = "operation." + operation.name,
           .value = fmt::format("{}{}, {}", operation.one_way ? "one-way" : "request-reply",
                                operation.send ? ", reliable" : "", operation.input_action),
           .origin = "WSDL " + table_.text_of("wsdl")});
    }
  }

  const Node& node_;
  const Surroundings& around_;
  Findings& findings_;
  std::size_t earlier_errors_;
  EndpointDraft draft_;
  core::EndpointSettings& settings_ = draft_.settings;
  Table table_;
  Table policy_;
  Table security_;
  Table caller_security_;
  Table sts_;
  Table oauth2_;
  Table jwt_;
  std::optional<Contract> wsdl_;
  std::optional<Contract> policy_file_;
  std::optional<RmVersion> callers_version_;  // The one that caller_security goes with.
  bool subscribes_ = false;
  std::vector<core::ShownSetting> callers_shown_;
};

}  // namespace

std::shared_ptr<const http::Transport> Transports::like(const http::Transport& transport) {
  const auto& [ca_file, certificate_file, key_file, proxy, proxy_authorization, shared_key] =
      transport;
  std::shared_ptr<const http::Transport>& known =
      known_[{ca_file, certificate_file, key_file, proxy ? proxy->text : "", proxy_authorization}];
  if (!known) known = std::make_shared<const http::Transport>(transport);
  return known;
}

std::shared_ptr<const core::EndpointSettings> read_endpoint(const Node& node,
                                                            const Surroundings& around,
                                                            Findings& findings) {
  return EndpointReader(node, around, findings).read();
}

}  // namespace rmproxy::config
