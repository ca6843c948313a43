// Looks for the WSDL, chooses a port, asks the partner what the WSDL leaves open, and writes the
// outcome as a configuration file's text. What the user set is never overruled.
#include "proxy/discovery/discover.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <tuple>
#include <utility>

#include "base/digests.h"
#include "base/text.h"
#include "policy/choice.h"
#include "proxy/config/access.h"
#include "proxy/config/addressee.h"
#include "proxy/config/fetch.h"
#include "proxy/config/message_security.h"
#include "proxy/config/oauth2.h"
#include "proxy/config/safeguards.h"
#include "proxy/config/table.h"
#include "proxy/discovery/probe.h"
#include "proxy/secrets/redaction.h"

namespace rmproxy::discovery {
namespace {

using namespace config;

const std::string command_line = "command line";

std::string origin_of(const Url& url) { return (url.tls ? "https://" : "http://") + url.authority; }

bool has_wsdl_query(const Url& url) {
  const std::string_view query = std::string_view(url.target).substr(url.path().size());
  return equal_ignoring_case(query, "?wsdl") || equal_ignoring_case(query, "?singleWsdl");
}

// It stands for the whole URL, so that one partner's backlog is never sent to another.
std::string endpoint_name(const Url& target) {
  std::string name = target.authority + std::string(target.path());
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0; }, '-');
  return name.substr(0, name.find_last_not_of('-') + 1) + '-' +
         digest_of(origin_of(target) + target.target).substr(0, 8);
}

// A dot leads into a table, as in password.env.
void put_setting(Node& table, std::string_view name, const std::string& value) {
  const std::size_t dot = name.find('.');
  const std::string key(name.substr(0, dot));
  if (dot == std::string_view::npos) {
    table.children.push_back(
        {.kind = Node::Kind::scalar, .key = key, .text = value, .origin = command_line});
    return;
  }
  if (table[key].key.empty()) table.children.push_back({.key = key, .origin = command_line});
  put_setting(*std::ranges::find(table.children, key, &Node::key), name.substr(dot + 1), value);
}

// Of the endpoint's table, or with a `name` of that table within it.
Node table_of(const std::map<std::string, std::string>& settings, const std::string& name = "") {
  Node endpoint{.origin = command_line};
  for (const auto& [key, value] : settings) put_setting(endpoint, key, value);
  return name.empty() ? endpoint : endpoint[name];
}

void write_table(std::string& out, std::string_view title, const Table& table) {
  std::vector<core::ShownSetting> shown;
  table.show("", shown);
  std::erase_if(shown, [&](const core::ShownSetting& setting) { return !table.has(setting.name); });
  if (!shown.empty()) out += fmt::format("\n[{}]\n", title);
  for (const auto& [key, value, origin] : shown) {
    const bool is_table = table.text_of(key).empty();  // It is shown as it is written.
    out += fmt::format("{} = {}\n", key, is_table ? value : toml_string(value));
  }
}

class Discoverer {
 public:
  explicit Discoverer(const Request& request)
      : request_(request),
        store_((folder_ / request.store).lexically_normal()),
        endpoint_("endpoint", endpoint_schema(draft_, folder_), table_of(request.settings),
                  findings_, {"policy", "security", "caller_security", "sts", "oauth2", "jwt"}),
        policy_("policy", policy_schema(draft_, folder_), table_of(request.settings, "policy"),
                findings_),
        security_("security", security_schema(draft_, folder_),
                  table_of(request.settings, "security"), findings_),
        caller_security_("caller_security", caller_security_schema(draft_.caller_security, folder_),
                         table_of(request.settings, "caller_security"), findings_),
        sts_("sts", sts_schema(draft_.saml, folder_), table_of(request.settings, "sts"), findings_),
        oauth2_("oauth2", oauth2_schema(draft_.oauth2, folder_),
                table_of(request.settings, "oauth2"), findings_),
        jwt_("jwt", jwt_schema(draft_.jwt, folder_), table_of(request.settings, "jwt"), findings_) {
    draft_.security.is_given = !table_of(request.settings, "security").key.empty();
  }

  Result<Discovery> run() {
    for (const auto step :
         {&Discoverer::read_location, &Discoverer::settle_tokens, &Discoverer::find_wsdl,
          &Discoverer::settle_sides, &Discoverer::check_way, &Discoverer::ask_partner}) {
      if (findings_.errors.empty()) (this->*step)();
    }
    for (std::string& note : notes_) note = secrets::redacted_urls(note);
    if (findings_.errors.empty()) return Discovery{configuration(), notes_};
    return Error{secrets::redacted_urls(fmt::format("{}", fmt::join(findings_.errors, "\n")))};
  }

 private:
  bool reaching() const { return request_.direction == Direction::reach; }
  void decide(std::string_view key, std::string value) {
    endpoint_.imply(key, std::move(value), command_line);
  }

  Result<policy::Terms> choose(const policy::Port& port) const {
    return policy::choose(port, {.ignored = draft_.ignore_assertions,
                                 .message_security = draft_.security.is_given,
                                 .replaces_security = security_.has("policy")});
  }

  void read_location() {
    const std::string& location = request_.location;
    draft_.written_target = draft_.settings.target;
    settle_proxy_login(draft_, endpoint_);
    transport_ = std::make_shared<const http::Transport>(draft_.transport);
    draft_.settings.transport = transport_;
    if (!policy::is_remote(location) && std::filesystem::exists(location)) {
      return decide("wsdl", location);
    }
    const Result<Url> url = Url::parse(encode_path(location));
    if (!url) return findings_.errors.push_back(url.error().message + "; nor is it a WSDL file");
    url_ = *url;
    if (has_wsdl_query(*url) || url->target.ends_with(".wsdl") || url->target.ends_with(".xml")) {
      decide("wsdl", location);
    } else if (!draft_.written_target) {
      draft_.written_target = std::make_shared<const Url>(*url);
    }
  }

  void settle_tokens() {
    if (!table_of(request_.settings, "oauth2").key.empty())
      settle_oauth2(draft_, endpoint_, oauth2_);
  }

  security::Login login_for_probe() {
    security::Login login = early_login(draft_, *draft_.settings.target);
    if (!login.tokens) return login;
    if (const Result<std::string> token = fetch_token(*login.tokens)) {
      login.scheme = security::Scheme::bearer;
      login.bearer_token = *token;
    } else {
      notes_.push_back(fmt::format("No login ({}).", token.error().message));
    }
    return login;
  }

  Result<Fetched> fetch(const std::string& location) const {
    return fetch_description(
        location, {transport_, draft_.allow_imports, store_, false, wsdl_login(draft_, location)});
  }

  void find_wsdl() {
    if (endpoint_.has("wsdl")) {
      const Result<Fetched> named = fetch(draft_.wsdl);
      if (!named) return findings_.errors.push_back(named.error().message);
      return use_wsdl(named->description);
    }
    // WCF's ?wsdl often imports from a host name of its own, which its ?singleWsdl does not.
    const std::string base = origin_of(*url_) + std::string(url_->path());
    std::string location = base == origin_of(*url_) + url_->target ? base + "?wsdl" : url_->text;
    Result<Fetched> found = fetch(location);
    if (found && !found->description.missing.empty()) {
      Result<Fetched> single = fetch(base + "?singleWsdl");
      if (single && single->description.missing.empty()) {
        found = std::move(single);
        location = base + "?singleWsdl";
      }
    }
    if (!found) return notes_.push_back(fmt::format("No WSDL ({}).", found.error().message));
    // A URL with a query of its own that serves a WSDL is the WSDL's, not the service's.
    if (location != url_->text) decide("target", url_->text);
    decide("wsdl", location);
    use_wsdl(found->description);
  }

  void use_wsdl(const policy::Description& description) {
    if (url_ && url_->text != draft_.wsdl) decide("target", url_->text);
    const auto rank = [&](const policy::Port& port) {
      const Result<Url> address = Url::parse(port.address);
      const Url* target = draft_.settings.target.get();
      const std::string& wanted = draft_.wsdl_port;
      const Result<policy::Terms> terms = choose(port);
      return std::tuple(wanted.empty() || (wanted != port.label && wanted != port.name), !port.soap,
                        !(target != nullptr && address && address->path() == target->path()),
                        !terms,
                        (policy::rm_use(port.alternatives) == policy::RmUse::off) == reaching(),
                        (terms && terms->protection() != nullptr) != draft_.security.is_given);
    };
    const auto port = std::ranges::min_element(description.ports, {}, rank);
    if (port == description.ports.end()) {
      return findings_.errors.push_back(draft_.wsdl + " has no binding");
    }
    port_ = *port;
    decide("wsdl_port", port->label);
    notes_.push_back(fmt::format("Using port {} of {}.", draft_.wsdl_port, draft_.wsdl));
    if (!endpoint_.has("target")) settle_target(*port);
  }

  // A service often gives an address that works only on its own network. If it served the WSDL
  // itself, the address that reached it is the better one.
  void settle_target(const policy::Port& port) {
    const Result<Url> address = Url::parse(encode_path(port.address));
    const bool served_itself = url_ && has_wsdl_query(*url_);
    // Behind TLS offload, a service takes itself for a plain one.
    const bool drops_tls =
        address && served_itself && url_->tls && !may_carry_credentials(draft_, *address);
    if (address && !drops_tls &&
        (!served_itself || address->host == url_->host || (address->tls && !url_->tls))) {
      decide("target", address->text);
    } else if (served_itself) {
      const bool is_below = address && address->path().starts_with(url_->path());
      decide("target", origin_of(*url_) + std::string(is_below ? address->path() : url_->path()));
      notes_.push_back(fmt::format("Not dialling the WSDL's address, {}.", port.address));
    } else {
      findings_.errors.push_back(
          fmt::format("the WSDL's address \"{}\" is not a URL; give the service's with --target",
                      port.address));
    }
  }

  void settle_sides() {
    decide("target", url_ ? url_->text : "");
    if (!draft_.settings.target) return;
    decide("path", std::string(draft_.settings.target->path()));
    decide("accept", reaching() ? "plain" : "reliable");
    // A WSDL that says which operations are reliable knows better.
    const auto is_reliable = [&](const policy::Operation& operation) {
      return policy::rm_use(*port_, operation) == policy::RmUse::required;
    };
    if (!port_ || std::ranges::none_of(port_->operations, is_reliable)) {
      decide("send", reaching() ? "reliable" : "plain");
    }
  }

  // Once the target is in the configuration's text, it looks as if the user had written it.
  void check_way() {
    policy::Security demanded;
    policy::Protection& protection = draft_.security.party.protection;
    if (port_) {
      const Result<policy::Terms> terms = choose(*port_);
      if (terms) demanded = terms->security;
      if (terms) protection = terms->message.protection;
      may_probe_ = terms && terms->protection() == nullptr;
    }
    if (security_.has("policy")) {
      const auto terms = read_security_policy(draft_, draft_.security, security_);
      const bool is_file = std::filesystem::path(draft_.security.policy).is_absolute();
      if (terms && terms->rm_version && is_file) {
        policy_.imply("version", std::string(to_text(*terms->rm_version)), command_line);
      }
    }
    draft_.encrypts_token = !relies_on_tls(protection);
    check_cleartext(draft_, endpoint_, demanded);
  }

  void ask_partner() {
    const auto names_version = [](const policy::Terms& terms) {
      return terms.rm_version.has_value();
    };
    if (!reaching() || policy_.has("version") || policy_.has("file") ||
        (port_ && std::ranges::any_of(port_->alternatives, names_version))) {
      return;
    }
    if (!may_probe_ || draft_.security.is_given) {
      return notes_.push_back(
          "The partner was not asked, as it takes only what its policy allows; the versions "
          "will be tried with the first message.");
    }
    std::optional<soap::Version> soap = draft_.settings.policy.soap;
    if (!soap && port_) soap = port_->soap;
    // On a copy, since what is only worked out is not to be written down as if it were given.
    EndpointDraft asked = draft_;
    if (port_) settle_addressee(asked, port_->address);
    const Result<Probed, ProbeFailure> probed =
        probe(asked.settings, transport_, login_for_probe(), soap);
    if (probed) return take(*probed);
    if (probed.error().inconclusive) {
      return notes_.push_back(
          fmt::format("The partner could not be asked ({}); messages will wait "
                      "for it, and the versions be tried then.",
                      probed.error().cause));
    }
    findings_.errors.push_back(fmt::format(
        "{} made no sequence in any version of WS-RM. It answered: {}.\nFor a plain service, use "
        "\"rmproxy front\". To go on without asking, add --set policy.version=1.1 (or 1.0).",
        draft_.settings.target->text, probed.error().cause));
  }

  void take(const Probed& probed) {
    const auto& [rm, soap, addressing] = probed.dialect;
    const std::string rm_text = rm == rm::Version::v1_0 ? "1.0" : "1.1";
    const std::string soap_text = soap == soap::Version::v1_1 ? "1.1" : "1.2";
    const std::string addressing_text =
        addressing == AddressingVersion::v2004_08 ? "2004/08" : "2005/08";
    policy_.imply("version", rm_text, command_line);
    policy_.imply("addressing", addressing_text, command_line);
    if (!probed.takes_either_soap) policy_.imply("soap", soap_text, command_line);
    if (!probed.takes_offer && !port_) decide("exchange", "one-way");
    notes_.push_back(fmt::format(
        "The partner speaks WS-RM {} with Addressing {} over SOAP {}, and {}.", rm_text,
        addressing_text, probed.takes_either_soap ? "1.1 or 1.2" : soap_text,
        probed.takes_offer ? "takes an Offer for replies" : "takes no Offer, so it is one-way"));
  }

  std::string configuration() const {
    std::string out = fmt::format("[server]\nlisten = {}\n", toml_string(request_.listen));
    if (!request_.public_url.empty()) {
      out += fmt::format("public_url = {}\n", toml_string(request_.public_url));
    }
    out +=
        fmt::format("\n[admin]\nlisten = {}\ntoken_file = {}\n\n[store]\npath = {}\n",
                    toml_string(request_.admin_listen),
                    toml_string((store_ / "admin.token").string()), toml_string(store_.string()));
    const std::string title = "endpoint." + endpoint_name(*draft_.settings.target);
    write_table(out, title, endpoint_);
    write_table(out, title + ".policy", policy_);
    write_table(out, title + ".security", security_);
    write_table(out, title + ".caller_security", caller_security_);
    write_table(out, title + ".sts", sts_);
    write_table(out, title + ".oauth2", oauth2_);
    write_table(out, title + ".jwt", jwt_);
    return out;
  }

  const Request& request_;
  std::filesystem::path folder_ = std::filesystem::current_path();
  std::filesystem::path store_;
  Findings findings_;
  EndpointDraft draft_;
  Table endpoint_;
  Table policy_;
  Table security_;
  Table caller_security_;
  Table sts_;
  Table oauth2_;
  Table jwt_;
  bool may_probe_ = true;  // With a CreateSequence that is not secured.
  std::shared_ptr<const http::Transport> transport_;
  std::optional<Url> url_;  // The location, unless it is a file.
  std::optional<policy::Port> port_;
  std::vector<std::string> notes_;
};

}  // namespace

Result<Discovery> discover(const Request& request) { return Discoverer(request).run(); }

}  // namespace rmproxy::discovery
