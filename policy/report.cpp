// Words a port's policy. Timers and assurance are those of its first alternative with the newest
// RM.
#include "policy/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/json/array.hpp>
#include <boost/json/object.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "policy/choice.h"
#include "policy/security_report.h"

namespace rmproxy::policy {
namespace {

namespace json = boost::json;

Terms leading_terms(const Port& port) {
  const auto leading = std::ranges::max_element(port.alternatives, {}, [](const Terms& terms) {
    return std::pair(terms.reliable, terms.rm_version);
  });
  return leading == port.alternatives.end() ? Terms{} : *leading;
}

// "1.1,1.0", "1.0" or "none". Empty if it is not known.
std::string rm_versions(const Port& port) {
  if (rm_use(port.alternatives) == RmUse::off) return port.errors.empty() ? "none" : "";
  std::vector<std::string_view> versions;
  for (const RmVersion version : {RmVersion::v1_1, RmVersion::v1_0}) {
    const auto has_it = [&](const Terms& terms) { return terms.rm_version == version; };
    if (std::ranges::any_of(port.alternatives, has_it)) versions.push_back(to_text(version));
  }
  return fmt::format("{}", fmt::join(versions, ","));
}

json::value json_of(std::string_view text) {
  return text.empty() ? json::value() : json::value(json::string_view(text.data(), text.size()));
}
json::value json_of(Assurance assurance) { return json_of(to_text(assurance)); }
json::value json_of(Duration duration) { return duration.count(); }
json::value json_of(bool flag) { return flag; }

template <typename T>
json::value json_of(const std::optional<T>& value) {
  return value ? json_of(*value) : json::value();
}

json::object rm_columns(const Port& port) {
  const Terms terms = leading_terms(port);
  const bool optional = rm_use(port.alternatives) == RmUse::optional;
  return {{"port_or_binding", json_of(port.label)},
          {"rm_version", json_of(rm_versions(port))},
          {"inactivity_ms", json_of(terms.inactivity_timeout)},
          {"base_retransmission_ms", json_of(terms.base_retransmission_interval)},
          {"ack_interval_ms", json_of(terms.acknowledgement_interval)},
          {"exponential_backoff", json_of(terms.exponential_backoff)},
          {"delivery_assurance", json_of(terms.assurance)},
          {"in_order", json_of(terms.in_order)},
          {"optional", optional ? json::value(true) : json::value()}};
}

json::array json_of(const std::vector<Operation>& operations) {
  json::array rows;
  for (const Operation& operation : operations) {
    rows.push_back(json::object{{"name", json_of(operation.name)},
                                {"action", json_of(operation.input_action)},
                                {"reply_action", json_of(operation.output_action)},
                                {"one_way", operation.one_way},
                                {"ends_session", operation.ends_session}});
  }
  return rows;
}

json::value json_of(UsernameToken token) {
  if (token == UsernameToken::none) return nullptr;
  return token == UsernameToken::text ? "text" : "digest";
}

json::value json_of(const Parts& parts) {
  json::array names;
  if (parts.body) names.emplace_back("Body");
  if (parts.all_headers) names.emplace_back("*");
  for (const auto& [ns, name] : parts.headers) {
    names.emplace_back(fmt::format("{{{}}}{}", ns, name.empty() ? "*" : name));
  }
  return names;
}

json::value json_of(const Coverage& coverage) {
  return json::object{{"signed", json_of(coverage.signed_parts)},
                      {"encrypted", json_of(coverage.encrypted_parts)}};
}

json::value json_of(const Protection* protection) {
  if (protection == nullptr) return nullptr;
  return json::object{
      {"binding", binding_name(protection->binding)},
      {"generation", protection->generation == Generation::v2005 ? "2005" : "2007"},
      {"suite", suite_name(protection->suite)},
      {"signature", protection->suite.signature == Hash::sha1 ? "sha1" : "sha256"},
      {"timestamp", protection->timestamp},
      {"derived_keys", protection->derived_keys},
      {"encrypt_signature", protection->encrypt_signature},
      {"encrypt_before_signing", protection->encrypt_before_signing},
      {"signature_confirmation", protection->signature_confirmation},
      {"username_token", json_of(protection->username)},
      {"endorsing_certificate", protection->endorsement.has_value()},
      {"token", json_of(std::string_view(protection->token ? name_of(*protection->token) : ""))},
      {"every_message", json_of(protection->coverage)},
      {"bootstrap", json_of(protection->bootstrap.get())}};
}

// A port that offers message security is shown with it.
const Wishes for_report{.message_security = true};

// A policy that is attached to nothing and only names parts is for a WSDL to attach to its
// messages, and that WSDL's binding protects them. Null for any other.
const Coverage* parts_for_messages(const Port& port) {
  if (port.label != "policy" || !port.address.empty() || port.alternatives.size() != 1)
    return nullptr;
  const MessageSecurity& own = port.alternatives.front().message;
  const bool names_parts = own.binding.empty() && own.protection.coverage != Coverage{};
  return names_parts ? &own.protection.coverage : nullptr;
}

Result<Terms> reported_terms(const Port& port) {
  if (parts_for_messages(port) == nullptr) return choose(port, for_report);
  return choose(port, {.ignored = {"SignedParts", "EncryptedParts"}, .message_security = true});
}

void add_security(json::object& row, const Port& port) {
  const Result<Terms> chosen = reported_terms(port);
  row["security"] = json_of(chosen ? chosen->protection() : nullptr);
  row["unusable"] = json_of(std::string_view(chosen ? "" : chosen.error().message.c_str()));
  if (row["security"].is_null()) return;
  for (std::size_t i = 0; i < port.operations.size(); ++i) {
    const auto [request, response] = coverage_of(port.operations[i], *chosen, for_report);
    json::object& operation = row["operations"].as_array()[i].as_object();
    operation["request"] = json_of(request);
    operation["response"] = json_of(response);
  }
}

std::string coverage_line(const Operation& operation, const Terms& terms) {
  const auto [request, response] = coverage_of(operation, terms, for_report);
  const auto line = [](std::string_view message, const Coverage& coverage) {
    return coverage == Coverage{} ? "" : fmt::format("; {}: {}", message, describe(coverage));
  };
  return line("request", request) + (operation.one_way ? "" : line("reply", response));
}

std::string line_for(const Port& port, const Operation& operation) {
  return fmt::format("{}: {}{}{}, {}", operation.name,
                     operation.one_way ? "one-way" : "request-reply",
                     rm_use(port, operation) == RmUse::required ? ", reliable" : "",
                     operation.ends_session ? ", ends the session" : "", operation.input_action);
}

std::string demands_of(const Terms& terms) {
  const Security& security = terms.security;
  std::vector<std::string_view> demands;
  if (security.https) demands.emplace_back("HTTPS");
  if (security.client_certificate) demands.emplace_back("a client certificate");
  if (security.http_basic) demands.emplace_back("HTTP Basic");
  if (security.windows == WindowsLogin::negotiate) demands.emplace_back("HTTP Negotiate");
  if (security.windows == WindowsLogin::ntlm) demands.emplace_back("HTTP NTLM");
  if (security.username_token == UsernameToken::text) demands.emplace_back("UsernameToken");
  if (security.username_token == UsernameToken::digest) {
    demands.emplace_back("UsernameToken with a digest");
  }
  if (security.timestamp) demands.emplace_back("Timestamp");
  if (terms.sequence_transport_security) demands.emplace_back("UsesSequenceSSL");
  if (terms.needs_callback) demands.emplace_back("a callback address");
  if (terms.mtom) demands.emplace_back("MTOM");
  return fmt::format("{}", fmt::join(demands, ", "));
}

}  // namespace

std::string to_json(const Description& description) {
  json::array rows;
  for (const Port& port : description.ports) {
    json::object row = rm_columns(port);
    row["uses_session"] = port.uses_session;
    row["operations"] = json_of(port.operations);
    row["callbacks"] = json_of(port.callbacks);
    add_security(row, port);
    rows.push_back(std::move(row));
  }
  return json::serialize(rows);
}

std::vector<std::pair<std::string, std::string>> summarise(const Port& port) {
  std::vector<std::pair<std::string, std::string>> lines;
  const auto add = [&](std::string_view name, std::string_view value) {
    if (!value.empty()) lines.emplace_back(name, value);
  };
  add("address", port.address);
  if (port.soap) add("soap", fmt::format("{}, {}", to_text(*port.soap), to_text(port.style)));
  if (const auto addressing = leading_terms(port).addressing)
    add("addressing", to_text(*addressing));
  for (const auto& [key, value] : rm_columns(port)) {
    if (value.is_null() || key == "port_or_binding") continue;
    add(std::string(key), value.is_string() ? value.get_string().c_str() : json::serialize(value));
  }

  const Result<Terms> chosen = reported_terms(port);
  if (const Coverage* parts = parts_for_messages(port))
    add("for_messages", describe(*parts) + ", under the binding of their endpoint's policy");
  if (chosen) add("demands", demands_of(*chosen));
  if (chosen && chosen->protection() != nullptr) add("security", describe(*chosen->protection()));
  if (!chosen) add("unusable", chosen.error().message);
  if (chosen && !port.soap && !port.binding.name.empty()) add("unusable", "not SOAP over HTTP");
  if (port.uses_session) add("session", "required");
  for (const Operation& operation : port.operations) {
    add("operation", line_for(port, operation) + (chosen ? coverage_line(operation, *chosen) : ""));
  }
  for (const Operation& callback : port.callbacks) add("callback", line_for(port, callback));
  return lines;
}

}  // namespace rmproxy::policy
