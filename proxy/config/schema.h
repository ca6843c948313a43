// Every setting, by the table that it stands in. A new setting is one line in schema.cpp.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "proxy/config/fields.h"
#include "proxy/core/runtime/settings.h"
#include "proxy/options/options.h"
#include "proxy/security/gate.h"
#include "proxy/security/login.h"
#include "proxy/security/oauth2.h"
#include "proxy/wss/party.h"

namespace rmproxy::config {

struct Setting {
  std::string_view key;
  Field field;
};

struct Schema {
  std::string name;
  std::vector<Setting> settings;
};

// One side's message security, before its files are read.
struct SecurityDraft {
  bool is_given = false;  // Whether the side has a table.
  std::string policy;     // A preset's name, or a file.
  bool conversation = true;
  std::string certificate;
  std::string key;
  std::string key_password;
  std::string trusted;  // The target's certificate, or the authorities for callers'.
  std::optional<policy::Hash> signature;
  wss::Party party;
};

// Where a SamlToken or an IssuedToken comes from.
struct SamlDraft {
  std::string assertion;  // A file.
  bool takes_callers = false;
  bool has_sts = false;  // Whether there is that table, which sets the rest.
  std::shared_ptr<const Url> url;
  std::string ca;
  std::string applies_to;
  std::optional<soap::Version> soap;
  std::optional<policy::Generation> trust;
  SecurityDraft security;
};

struct OAuth2Draft {
  security::OAuth2Client client;
  std::string ca;
};

struct JwtDraft {
  std::string issuer;
  std::string audience;
  std::shared_ptr<const Url> keys_url;
  std::string ca;
};

// An endpoint's settings, with those that matter only while the configuration is read.
struct EndpointDraft {
  core::EndpointSettings settings;
  http::Transport transport;
  security::UserAndPassword proxy_login;
  security::Login login;
  security::Gate gate;
  SecurityDraft security;
  SecurityDraft caller_security;
  SamlDraft saml;
  OAuth2Draft oauth2;
  JwtDraft jwt;
  bool encrypts_token = false;                // Toward the target, whatever the transport.
  std::shared_ptr<const Url> written_target;  // Null if the user left it to a WSDL.
  bool allow_cleartext = false;
  std::string wsdl;
  std::string wsdl_port;
  std::shared_ptr<const Url> callback_target;
  std::vector<core::Operation> callbacks;  // The operations that the target starts.
  std::vector<Url> allow_imports;
  std::vector<std::string> correlate;
  std::vector<std::string> emits;
  std::string policy_file;
  std::vector<std::string> ignore_assertions;
};

// Each schema sets the fields of its first argument. Relative paths start at `folder`.
std::vector<Schema> global_schemas(Options& options, const std::filesystem::path& folder);
Schema endpoint_schema(EndpointDraft& draft, const std::filesystem::path& folder);
Schema policy_schema(EndpointDraft& draft, const std::filesystem::path& folder);
Schema security_schema(EndpointDraft& draft, const std::filesystem::path& folder);
Schema sts_schema(SamlDraft& draft, const std::filesystem::path& folder);
Schema caller_security_schema(SecurityDraft& draft, const std::filesystem::path& folder);
Schema oauth2_schema(OAuth2Draft& draft, const std::filesystem::path& folder);
Schema jwt_schema(JwtDraft& draft, const std::filesystem::path& folder);
Schema caller_schema(security::Account& account, const std::filesystem::path& folder);

// The tables that have this key, as in "[server] or [admin]"; empty if none has.
std::string tables_with(std::string_view key);

}  // namespace rmproxy::config
