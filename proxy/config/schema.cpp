// The names and kinds of all settings. Their defaults are those of the fields that they set.
#include "proxy/config/schema.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "policy/presets.h"
#include "proxy/config/headers.h"
#include "proxy/config/parameters.h"
#include "proxy/config/secrets.h"
#include "store/shared_database.h"

namespace rmproxy::config {
namespace {

using namespace field;
using enum core::Accept;
using enum Assurance;
using enum BindingStyle;
using enum core::Exchange;
using enum core::InDoubt;
using enum core::SequenceScope;
using security::Scheme;

constexpr std::uint64_t least_message_part = 1024;

const Words<Scheme> password_schemes{{"basic", Scheme::basic},
                                     {"username-token", Scheme::token_text},
                                     {"username-digest", Scheme::token_digest}};

// An empty list is refused, since it could be meant as "nobody" and would mean "anybody".
Field not_empty(const Field& list) {
  const auto read = [list](const Node& node) -> Result<> {
    if (node.kind != Node::Kind::list || !node.children.empty()) return list.read(node);
    return Error{"is empty; give it a value or leave it out"};
  };
  return {read, list.show};
}

Field schemes(std::vector<Scheme>& values) {
  const auto parse = [](const std::string& given) { return meaning_of(given, password_schemes); };
  const auto show = [](Scheme scheme) { return word_for(scheme, password_schemes); };
  return not_empty(parsed_list(values, parse, show));
}

Field login_scheme(std::optional<Scheme>& value) {
  Words<std::optional<Scheme>> words(password_schemes.begin(), password_schemes.end());
  words.emplace_back("bearer", Scheme::bearer);
  words.emplace_back("oauth2", Scheme::oauth2);
  words.emplace_back("negotiate", Scheme::negotiate);
  words.emplace_back("ntlm", Scheme::ntlm);
  return one_of(value, words);
}

Field address_ranges(std::vector<security::AddressRange>& values) {
  return not_empty(
      parsed_list(values, security::AddressRange::parse, &security::AddressRange::text));
}

// It is unset at zero.
Field optional_duration(Duration& value) {
  const Field given = duration(value);
  return {given.read, [&value, given] { return value == Duration{} ? "" : given.show(); }};
}

// It is shown without its password.
Field database_url(std::string& value) {
  const auto parse = [](const std::string& given) -> Result<std::string> {
    if (const auto shown = store::describe_database(given); !shown) return shown.error();
    return given;
  };
  return parsed(value, parse, [](const std::string& url) {
    return url.empty() ? "" : *store::describe_database(url);
  });
}

// Any absolute URI will do, as it is never dialled.
Field addressee(core::EndpointSettings& endpoint) {
  const auto read = [&endpoint](const std::string& given) -> Result<> {
    if (given.find(':') == std::string::npos ||
        given.find_first_of(" \t\r\n") != std::string::npos) {
      return Error{
          fmt::format(R"("{}" is not an absolute URI; give the address that the service knows )"
                      R"(itself by, as in "http://inside:8080/orders")",
                      given)};
    }
    endpoint.to = given;
    return {};
  };
  return scalar(read, [&endpoint] {
    return endpoint.other_to.empty() ? endpoint.to : endpoint.to + ", else " + endpoint.other_to;
  });
}

Field return_address(core::ReturnAddress& value) {
  using Kind = core::ReturnAddress::Kind;
  const Field by_name =
      one_of(value.kind,
             {{"anonymous", Kind::anonymous}, {"callback", Kind::callback}, {"poll", Kind::poll}});
  const auto read = [&value, by_name](const std::string& given) -> Result<> {
    if (given.find(':') == std::string::npos) {
      if (by_name.read({.kind = Node::Kind::scalar, .text = given})) return {};
      return Error{fmt::format(R"("{}" is not "anonymous", "callback", "poll" or a URL)", given)};
    }
    const soap::AddressKind kind = soap::kind_of(given);
    if (kind == soap::AddressKind::anonymous) return {};
    if (kind != soap::AddressKind::url) {
      return Error{R"(nothing can be sent to that address; use "anonymous" or "poll")"};
    }
    const Result<Url> url = parse_url(given);
    if (!url) return url.error();
    value = {Kind::callback, url->text};
    return {};
  };
  return scalar(read, [&value, by_name] { return value.url.empty() ? by_name.show() : value.url; });
}

Field preset_or_file(std::string& value, const std::filesystem::path& folder) {
  const Field file = existing_file(value, folder);
  const auto read = [&value, file](const std::string& given) -> Result<> {
    value = given;
    if (std::ranges::count(policy::preset_names, given) != 0) return {};
    const Result<> found = file.read({.kind = Node::Kind::scalar, .text = given});
    if (found) return {};
    return Error{fmt::format(R"("{}" is not one of the presets "{}", and as a file: {})", given,
                             fmt::join(policy::preset_names, R"(", ")"), found.error().message)};
  };
  return scalar(read, file.show);
}

std::vector<Setting> security_settings(SecurityDraft& draft, const std::filesystem::path& folder,
                                       std::string_view trusted, std::vector<Setting> more) {
  std::vector<Setting> all{
      {"policy", preset_or_file(draft.policy, folder)},
      {"certificate", existing_file(draft.certificate, folder)},
      {"key", existing_file(draft.key, folder)},
      {"key_password", secret(draft.key_password, folder)},
      {trusted, existing_file(draft.trusted, folder)},
      {"signature",
       one_of(draft.signature, {{"sha1", policy::Hash::sha1}, {"sha256", policy::Hash::sha256}})},
      {"encrypt_all_signatures", flag(draft.party.encrypts_all_signatures)},
      {"clock_tolerance", duration(draft.party.clock_tolerance)},
  };
  std::ranges::move(more, std::back_inserter(all));
  return all;
}

// It stands in a token, and so in a header.
Result<std::string> parse_operator_name(const std::string& name) {
  const auto fits = [](unsigned char c) {
    return c < 0x80 && (std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_' || c == '@');
  };
  if (name.empty() || !std::ranges::all_of(name, fits)) {
    return Error{"a name takes only ASCII letters, digits and . - _ @"};
  }
  if (name == main_operator) return Error{name + " is the name of the main token; choose another"};
  return name;
}

}  // namespace

std::vector<Schema> global_schemas(Options& options, const std::filesystem::path& folder) {
  core::Limits& limits = options.core.limits;
  core::Retention& retention = options.core.retention;
  core::AuditSettings& audit = options.core.audit;
  return {
      {"server",
       {
           {"listen", listen_address(options.listen)},
           {"public_url", base_url(options.core.public_url)},
           {"threads", count(options.threads, 1, 256)},
           {"idle_timeout", duration(options.idle_timeout)},
           {"request_timeout", duration(options.request_timeout)},
           {"certificate", existing_file(options.tls.certificate_file, folder)},
           {"key", existing_file(options.tls.key_file, folder)},
           {"client_ca", existing_file(options.tls.client_ca_file, folder)},
           {"keytab", existing_file(options.core.keytab, folder)},
           {"trusted_proxies", address_ranges(options.core.forwarding.trusted_proxies)},
           {"certificate_header", text(options.core.forwarding.certificate_header)},
       }},
      {"admin",
       {
           {"listen", listen_address(options.admin_listen)},
           {"token_file", path(options.admin_token_file, folder)},
           {"hosts", texts(options.admin_hosts)},
           {"operators", parsed_list(options.operators, parse_operator_name)},
           {"certificate", existing_file(options.admin_tls.certificate_file, folder)},
           {"key", existing_file(options.admin_tls.key_file, folder)},
       }},
      {"store",
       {
           {"path", path(options.store_path, folder)},
           {"url", database_url(options.store_url)},
       }},
      {"cluster",
       {
           {"listen", listen_address(options.cluster.listen)},
           {"address", listen_address(options.cluster.address)},
           {"lease", duration(options.cluster.lease, Duration(1000))},
       }},
      {"log",
       {
           {"level", one_of(options.log_level, {{"debug", log::Level::debug},
                                                {"info", log::Level::info},
                                                {"warning", log::Level::warning},
                                                {"error", log::Level::error},
                                                {"off", log::Level::off}})},
           {"format",
            one_of(options.log_format, {{"text", log::Format::text}, {"json", log::Format::json}})},
       }},
      {"notify",
       {
           {"url", secret_url(options.notify.url, folder)},
           {"bearer_token", secret(options.notify.bearer_token, folder)},
           {"ca", existing_file(options.notify.transport.ca_file, folder)},
           {"proxy", url(options.notify.transport.proxy)},
           {"certificate_warning", duration(options.notify.certificate_warning, Duration(0))},
       }},
      {"secrets", {{"names", texts(options.core.secrecy.names)}}},
      {"limits",
       {
           {"max_message_size", size(limits.message.max_message_size, least_message_part)},
           {"max_http_header_size", size(limits.max_http_header_size, least_message_part)},
           {"max_soap_header_size", size(limits.message.max_header_size, least_message_part)},
           {"max_xml_depth", count(limits.message.max_depth, 8)},
           {"max_held_messages", count(limits.max_held_messages, 0)},
           {"max_sequences", count(limits.max_sequences)},
           {"max_conversations", count(limits.max_conversations)},
           {"max_hops", count(limits.max_hops, 1, 100)},
           {"max_connections", count(limits.max_connections)},
           {"min_free_disk", size(limits.min_free_disk, 0)},
       }},
      {"retention",
       {
           {"outcomes", duration(retention.outcomes)},
           {"max_outcomes", count(retention.max_outcomes)},
           {"replies_size", size(retention.replies_size, 0)},
           {"history_messages", count(retention.history_messages, 0)},
           {"history_size", size(retention.history_size, 0)},
           {"idle_response_queue", duration(retention.idle_response_queue)},
       }},
      {"audit",
       {
           {"enabled", flag(audit.is_enabled)},
           {"keep", duration(audit.keep)},
           {"max_size", size(audit.max_size, 8 << 20)},  // Two of its files.
           {"properties", texts(audit.property_names)},
       }},
  };
}

Schema endpoint_schema(EndpointDraft& draft, const std::filesystem::path& folder) {
  core::EndpointSettings& endpoint = draft.settings;
  return {"endpoint.NAME",
          {
              {"path", url_path(endpoint.path)},
              {"stored_as", text(endpoint.stored_as)},
              {"accept", one_of(endpoint.accept,
                                {{"plain", plain}, {"reliable", reliable}, {"either", either}})},
              {"target", url(endpoint.target)},
              {"to", addressee(endpoint)},
              {"send", one_of(endpoint.send,
                              {{"plain", core::Send::plain}, {"reliable", core::Send::reliable}})},
              {"exchange",
               one_of(endpoint.exchange, {{"one-way", one_way}, {"request-reply", request_reply}})},
              {"wsdl", file_or_url(draft.wsdl, folder)},
              {"wsdl_port", text(draft.wsdl_port)},
              {"allow_imports", urls(draft.allow_imports)},
              {"reply_timeout", duration(endpoint.reply_timeout)},
              {"delivery_timeout", duration(endpoint.delivery_timeout)},
              {"expire_after", optional_duration(endpoint.expire_after)},
              {"success", one_of(endpoint.success, {{"soap", core::Success::soap},
                                                    {"any-2xx", core::Success::any_2xx}})},
              {"max_in_flight", count(endpoint.max_in_flight)},
              {"max_rate", rate(endpoint.max_rate)},
              {"sequence", one_of(endpoint.sequence, {{"per-caller", per_caller},
                                                      {"per-exchange", per_exchange},
                                                      {"shared", shared}})},
              {"sequence_pool", count(endpoint.sequence_pool, 1, 1024)},
              {"session", flag(endpoint.keeps_session)},
              {"callback_target", url(draft.callback_target)},
              {"in_doubt", one_of(endpoint.in_doubt, {{"by-policy", by_policy},
                                                      {"set-aside", set_aside},
                                                      {"repeat", repeat},
                                                      {"hold", hold}})},
              {"stop_on_failure", flag(endpoint.stop_on_failure)},
              {"compress", flag(endpoint.compress)},
              {"max_backlog", count(endpoint.max_backlog)},
              {"allow_callbacks", urls(endpoint.allow_callbacks)},
              {"publish", flag(endpoint.publishes)},
              {"deliver_to", text(endpoint.deliver_to)},
              {"emits", texts(draft.emits)},
              {"follower_wait", duration(endpoint.follower_wait, Duration(0))},
              {"correlate", texts(draft.correlate)},
              {"correlation_timeout", duration(endpoint.correlation_timeout)},
              {"ca", existing_file(draft.transport.ca_file, folder)},
              {"client_certificate", existing_file(draft.transport.certificate_file, folder)},
              {"client_key", existing_file(draft.transport.key_file, folder)},
              {"proxy", url(draft.transport.proxy)},
              {"proxy_username", text(draft.proxy_login.user)},
              {"proxy_password", secret(draft.proxy_login.password, folder)},
              {"login", login_scheme(draft.login.scheme)},
              {"username", text(draft.login.credentials.user)},
              {"password", secret(draft.login.credentials.password, folder)},
              {"keytab", existing_file(draft.login.keytab, folder)},
              {"service_principal", text(draft.login.service_principal)},
              {"require_mutual", flag(draft.login.demands_proof)},
              {"bearer_token", secret(draft.login.bearer_token, folder)},
              {"timestamp", flag(draft.login.timestamp)},
              {"add_headers", added_headers(draft.login.added_headers, folder)},
              {"strip_headers", stripped_headers(draft.login.stripped_headers)},
              {"allow_cleartext", flag(draft.allow_cleartext)},
              {"allow_anonymous", flag(draft.settings.allows_anonymous)},
              {"allow_from", address_ranges(draft.gate.allow_from)},
              {"replies_from", address_ranges(draft.gate.replies_from)},
              {"authenticate", schemes(draft.gate.schemes)},
              {"require_timestamp", flag(draft.gate.require_timestamp)},
              {"clock_tolerance", duration(draft.gate.clock_tolerance)},
              {"public_wsdl", flag(draft.gate.public_wsdl)},
          }};
}

Schema security_schema(EndpointDraft& draft, const std::filesystem::path& folder) {
  SecurityDraft& side = draft.security;
  return {"endpoint.NAME.security",
          security_settings(side, folder, "target_certificate",
                            {
                                {"conversation", flag(side.conversation)},
                                {"uses_sequence_str", flag(side.party.sends_uses_sequence_str)},
                                {"assertion", existing_file(draft.saml.assertion, folder)},
                                {"caller_assertions", flag(draft.saml.takes_callers)},
                            })};
}

Schema sts_schema(SamlDraft& draft, const std::filesystem::path& folder) {
  using policy::Generation;
  security::UserAndPassword& login = draft.security.party.login;
  return {"endpoint.NAME.sts",
          security_settings(draft.security, folder, "target_certificate",
                            {
                                {"url", url(draft.url)},
                                {"username", text(login.user)},
                                {"password", secret(login.password, folder)},
                                {"ca", existing_file(draft.ca, folder)},
                                {"applies_to", text(draft.applies_to)},
                                {"soap", one_of(draft.soap, {{"1.1", soap::Version::v1_1},
                                                             {"1.2", soap::Version::v1_2}})},
                                {"trust", one_of(draft.trust, {{"2005", Generation::v2005},
                                                               {"1.3", Generation::v2007}})},
                            })};
}

Schema caller_security_schema(SecurityDraft& draft, const std::filesystem::path& folder) {
  return {"endpoint.NAME.caller_security",
          security_settings(
              draft, folder, "ca",
              {{"conversation", flag(draft.conversation)},
               {"context_lifetime", duration(draft.party.context_lifetime, Duration(1000))}})};
}

Schema oauth2_schema(OAuth2Draft& draft, const std::filesystem::path& folder) {
  using security::ClientProof;
  security::OAuth2Client& client = draft.client;
  return {"endpoint.NAME.oauth2",
          {
              {"token_url", url(client.token_url)},
              {"client_id", text(client.id)},
              {"client_secret", secret(client.secret, folder)},
              {"scope", text(client.scope)},
              {"parameters", form_parameters(client.parameters)},
              {"client_login",
               one_of(client.proof, {{"basic", ClientProof::basic}, {"form", ClientProof::form}})},
              {"ca", existing_file(draft.ca, folder)},
          }};
}

Schema jwt_schema(JwtDraft& draft, const std::filesystem::path& folder) {
  return {"endpoint.NAME.jwt",
          {
              {"issuer", text(draft.issuer)},
              {"audience", text(draft.audience)},
              {"jwks_url", url(draft.keys_url)},
              {"ca", existing_file(draft.ca, folder)},
          }};
}

Schema caller_schema(security::Account& account, const std::filesystem::path& folder) {
  return {"endpoint.NAME.caller.NAME",
          {
              {"password", secret(account.password, folder)},
              {"subject", text(account.subject)},
              {"jwt_subject", text(account.jwt_subject)},
              {"principal", text(account.principal)},
          }};
}

Schema policy_schema(EndpointDraft& draft, const std::filesystem::path& folder) {
  core::Policy& policy = draft.settings.policy;
  return {
      "endpoint.NAME.policy",
      {
          {"file", existing_file(draft.policy_file, folder)},
          {"ignore_assertions", texts(draft.ignore_assertions)},
          {"version",
           one_of(policy.version, {{"1.0", rm::Version::v1_0}, {"1.1", rm::Version::v1_1}})},
          {"soap",
           one_of(policy.soap, {{"1.1", soap::Version::v1_1}, {"1.2", soap::Version::v1_2}})},
          {"addressing", one_of(policy.addressing, {{"2004/08", AddressingVersion::v2004_08},
                                                    {"2005/08", AddressingVersion::v2005_08}})},
          {"acknowledgement_address", return_address(policy.acknowledgement_address)},
          {"reply_address", return_address(policy.reply_address)},
          {"acknowledgement_interval", timer(policy.acknowledgement_interval, Duration(0))},
          {"base_retransmission_interval", timer(policy.base_retransmission_interval)},
          {"inactivity_timeout", timer(policy.inactivity_timeout)},
          {"exponential_backoff", flag(policy.exponential_backoff)},
          {"delivery_assurance", one_of(policy.delivery_assurance, {{"ExactlyOnce", exactly_once},
                                                                    {"AtLeastOnce", at_least_once},
                                                                    {"AtMostOnce", at_most_once}})},
          {"in_order", flag(policy.in_order)},
          {"window", count(policy.window, 1, 65'536)},
          {"binding_style", one_of(policy.binding_style, {{"rpc-encoded", rpc_encoded},
                                                          {"rpc-literal", rpc_literal},
                                                          {"document-literal", document_literal}})},
          {"uses_sequence_ssl", flag(policy.uses_sequence_ssl)},
          {"mtom", flag(policy.mtom)},
      }};
}

std::string tables_with(std::string_view key) {
  Options options;
  EndpointDraft draft;
  std::vector<Schema> schemas = global_schemas(options, {});
  schemas.push_back(endpoint_schema(draft, {}));
  schemas.push_back(policy_schema(draft, {}));
  schemas.push_back(security_schema(draft, {}));
  schemas.push_back(sts_schema(draft.saml, {}));
  schemas.push_back(caller_security_schema(draft.caller_security, {}));
  schemas.push_back(oauth2_schema(draft.oauth2, {}));
  schemas.push_back(jwt_schema(draft.jwt, {}));
  security::Account account;
  schemas.push_back(caller_schema(account, {}));

  std::string tables;
  for (const Schema& schema : schemas) {
    if (std::ranges::count(schema.settings, key, &Setting::key) == 0) continue;
    tables += fmt::format("{}[{}]", tables.empty() ? "" : " or ", schema.name);
  }
  return tables;
}

}  // namespace rmproxy::config
