// Picks a port and an alternative, and turns them into values for the endpoint's tables.
#include "proxy/config/contract.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "proxy/config/addressee.h"
#include "proxy/config/units.h"

namespace rmproxy::config {
namespace {

// A WCF client takes a session to last 10 minutes in silence, and first keeps it alive after 5.
constexpr Duration patience_for_wcf = std::chrono::minutes(11);

using Ports = std::vector<const policy::Port*>;

std::string labels_of(const Ports& ports) {
  std::vector<std::string_view> labels;
  for (const policy::Port* port : ports) labels.emplace_back(port->label);
  return fmt::format("\"{}\"", fmt::join(labels, "\", \""));
}

// Keeps the ports that fit, unless none does. Says whether any did.
template <typename Test>
bool narrow(Ports& ports, Test fits) {
  if (std::ranges::none_of(ports, [&](const policy::Port* port) { return fits(*port); })) {
    return false;
  }
  std::erase_if(ports, [&](const policy::Port* port) { return !fits(*port); });
  return true;
}

core::Operation as_setting(const policy::Operation& operation) {
  return {.name = operation.name,
          .input = operation.input,
          .soap_action = operation.soap_action,
          .input_action = operation.input_action,
          .output_action = operation.output_action,
          .one_way = operation.one_way,
          .ends_session = operation.ends_session};
}

class ContractReader {
 public:
  ContractReader(EndpointDraft& draft, Table& endpoint, Table& policy, const FetchOptions& fetch)
      : draft_(draft),
        settings_(draft.settings),
        endpoint_(endpoint),
        policy_(policy),
        fetch_(fetch) {}

  EndpointContracts apply() {
    endpoint_.require_with("wsdl_port", "wsdl");
    std::optional<Contract> wsdl;
    if (!draft_.wsdl.empty()) {
      wsdl = open(draft_.wsdl, endpoint_, "wsdl", &ContractReader::pick_port);
      if (!wsdl) return {};
      take_port(wsdl->port);
    }
    std::optional<Contract> file;
    if (!draft_.policy_file.empty()) {
      file = open(draft_.policy_file, policy_, "file", &ContractReader::pick_policy);
      if (!file || !choose(*file, policy_, "file")) return {};
      replaces_security_ = replaces_security_ || file->terms.protection() != nullptr;
      take_terms(file->terms, "policy file " + policy_.text_of("file"));
      if (policy::requires_rm(file->port) && !uses_rm()) {
        policy_.warn("file", "asks for WS-RM, but neither accept nor send is \"reliable\"");
      }
    }
    // The WSDL's timeout is the target's, and says nothing of how long our callers stay silent.
    if (!policy_.has("inactivity_timeout"))
      settings_.policy.least_inbound_timeout = patience_for_wcf;
    if (!wsdl || !choose(*wsdl, endpoint_, "wsdl")) return {.file = file};
    take_terms(wsdl->terms, wsdl_origin());
    check_security(wsdl->terms.security);
    return {wsdl, file};
  }

 private:
  using Picker = Result<const policy::Port*> (ContractReader::*)(Ports) const;

  bool uses_rm() const {
    return settings_.accept != core::Accept::plain || sends_reliably(settings_);
  }
  std::string wsdl_origin() const { return "WSDL " + endpoint_.text_of("wsdl"); }

  std::optional<Contract> open(const std::string& location, Table& table, std::string_view key,
                               Picker pick) {
    const Result<Fetched> fetched = fetch_description(location, fetch_);
    if (!fetched) {
      table.refuse(key, fetched.error().message);
      return std::nullopt;
    }
    Ports ports;
    for (const policy::Port& port : fetched->description.ports) ports.push_back(&port);
    const Result<const policy::Port*> port = (this->*pick)(std::move(ports));
    // A missing import may be why the port cannot be used, and warnings go unseen beside an error.
    const bool failed = !port || !(*port)->errors.empty();
    for (const std::string& warning : fetched->warnings) {
      if (failed) table.refuse(key, warning);
      if (!failed) table.warn(key, warning);
    }
    if (port) return Contract{fetched->description, **port, {}, {}};
    table.refuse(key, port.error().message);
    return std::nullopt;
  }

  bool is_at_target(const policy::Port& port) const {
    return settings_.target && port.address == settings_.target->text;
  }

  Result<const policy::Port*> pick_port(Ports ports) const {
    const auto may_be_soap = [](const policy::Port& port) {
      return port.soap || !port.errors.empty();
    };
    if (!narrow(ports, may_be_soap)) {
      std::string cause = "it has no binding for SOAP over HTTP";
      if (narrow(ports, [](const policy::Port& port) { return !port.other_transport.empty(); })) {
        cause +=
            fmt::format("; {}: {}", ports[0]->label, policy::choose(*ports[0], {}).error().message);
      }
      return Error{cause};
    }

    const std::string& wanted = draft_.wsdl_port;
    const auto is_wanted = [&](const policy::Port& port) {
      return wanted == port.label || wanted == (port.name.empty() ? port.binding.name : port.name);
    };
    if (!wanted.empty() && !narrow(ports, is_wanted)) {
      return Error{fmt::format("it has no SOAP port \"{}\"; set wsdl_port to one of {}", wanted,
                               labels_of(ports))};
    }
    narrow(ports, [&](const policy::Port& port) { return is_at_target(port); });
    narrow(ports, [&](const policy::Port& port) {
      return port.soap && to_text(*port.soap) == policy_.text_of("soap");
    });
    // A pair of ports at one address is one service in both versions of SOAP.
    if (ports.size() == 1 || (ports.size() == 2 && ports[0]->address == ports[1]->address &&
                              ports[0]->soap != ports[1]->soap)) {
      return ports.front();
    }
    return Error{"it has several ports; set wsdl_port to one of " + labels_of(ports)};
  }

  Result<const policy::Port*> pick_policy(Ports ports) const {
    narrow(ports, [&](const policy::Port& port) { return is_at_target(port); });
    if (ports.size() == 1) return ports.front();
    return Error{fmt::format(
        "it has {} policies, and should have one, or one attached to the target", ports.size())};
  }

  void take_port(const policy::Port& port) {
    const std::string origin = wsdl_origin();
    endpoint_.imply("wsdl_port", port.label, origin);
    if (Url::parse(encode_path(port.address))) {
      endpoint_.imply("target", port.address, origin);
    } else if (!settings_.target && port.errors.empty()) {
      endpoint_.refuse(
          "target",
          fmt::format("is missing, and the WSDL's address \"{}\" is not a URL; give the service's",
                      port.address));
    }
    settle_addressee(draft_, port.address);
    if (port.soap) policy_.imply("soap", std::string(to_text(*port.soap)), origin);
    policy_.imply("binding_style", std::string(to_text(port.style)), origin);

    const bool send_is_given = endpoint_.has("send");
    if (policy::requires_rm(port)) {
      endpoint_.imply("send", "reliable", origin);
      if (settings_.accept == core::Accept::plain && settings_.send == core::Send::plain) {
        endpoint_.warn("send", "is \"plain\", but the WSDL demands WS-RM");
      }
    }
    for (const policy::Operation& operation : port.operations) {
      core::Operation taken = as_setting(operation);
      if (!send_is_given && settings_.send == core::Send::plain &&
          rm_use(port, operation) == policy::RmUse::required) {
        taken.send = core::Send::reliable;
      }
      settings_.operations.push_back(std::move(taken));
    }
    std::ranges::transform(port.callbacks, std::back_inserter(draft_.callbacks), as_setting);
  }

  bool choose(Contract& contract, Table& table, std::string_view key) const {
    policy::Wishes wishes{.reliable = uses_rm(),
                          .rm_version = settings_.policy.version,
                          .client_certificate = endpoint_.has("client_certificate"),
                          .ignored = draft_.ignore_assertions,
                          .message_security = draft_.security.is_given,
                          .replaces_security = replaces_security_};
    if (policy_.has("addressing")) wishes.addressing = settings_.policy.addressing;
    const Result<policy::Terms> terms = policy::choose(contract.port, wishes);
    if (terms) {
      contract.terms = *terms;
      contract.wishes = wishes;
    } else {
      table.refuse(key, fmt::format("{}: {}\n  {}", contract.port.label, terms.error().message,
                                    suggest_binding(contract.description, wishes)));
    }
    return static_cast<bool>(terms);
  }

  void take_terms(const policy::Terms& terms, const std::string& origin) {
    const auto word = [&](std::string_view key, const auto& value) {
      if (value) policy_.imply(key, std::string(to_text(*value)), origin);
    };
    const auto flag = [&](std::string_view key, std::optional<bool> value) {
      if (value) policy_.imply(key, *value ? "true" : "false", origin);
    };
    const auto timer = [&](std::string_view key, std::optional<Duration> value) {
      if (value) policy_.imply(key, format_duration(std::min(*value, longest_duration)), origin);
    };
    word("version", terms.rm_version);
    word("addressing", terms.addressing);
    word("delivery_assurance", terms.assurance);
    timer("acknowledgement_interval", terms.acknowledgement_interval);
    timer("base_retransmission_interval", terms.base_retransmission_interval);
    timer("inactivity_timeout", terms.inactivity_timeout);
    flag("exponential_backoff", terms.exponential_backoff);
    flag("in_order", terms.in_order);
    if (terms.sequence_transport_security) flag("uses_sequence_ssl", true);
    if (terms.mtom) flag("mtom", true);
    if (terms.needs_callback) {
      policy_.imply(sends_reliably(settings_) ? "acknowledgement_address" : "reply_address",
                    "callback", origin);
    }
  }

  // Only warnings: a tunnel in front of the target may provide either.
  void check_security(const policy::Security& security) {
    if (security.https && settings_.target && !settings_.target->tls) {
      endpoint_.warn("target", "is not an https address, which the WSDL demands");
    }
    if (security.client_certificate && !endpoint_.has("client_certificate")) {
      endpoint_.warn("client_certificate", "is missing, and the WSDL demands one");
    }
  }

  EndpointDraft& draft_;
  core::EndpointSettings& settings_;
  Table& endpoint_;
  Table& policy_;
  const FetchOptions& fetch_;
  bool replaces_security_ = !draft_.security.policy.empty();
};

}  // namespace

EndpointContracts apply_contracts(EndpointDraft& draft, Table& endpoint, Table& policy,
                                  const FetchOptions& fetch) {
  return ContractReader(draft, endpoint, policy, fetch).apply();
}

bool sends_reliably(const core::EndpointSettings& endpoint) {
  return endpoint.send == core::Send::reliable ||
         std::ranges::any_of(endpoint.operations, [](const core::Operation& operation) {
           return operation.send == core::Send::reliable;
         });
}

}  // namespace rmproxy::config
