// The commands and their options. The one place that includes CLI11, to keep builds short.
#include "proxy/cli/command_line.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <exception>
#include <iostream>
#include <memory>
#include <string>
#include <utility>

#include "proxy/cli/audit.h"
#include "proxy/cli/check.h"
#include "proxy/cli/operate.h"
#include "proxy/cli/output.h"
#include "proxy/cli/quick_start.h"
#include "proxy/cli/route.h"
#include "proxy/cli/serve.h"
#include "proxy/cli/show_policy.h"
#include "proxy/cli/stopped_store.h"

namespace rmproxy::cli {
namespace {

// Options of front and reach that each give the endpoint's setting of the same name.
constexpr std::array<std::pair<const char*, const char*>, 11> endpoint_options{{
    {"path", "The path to serve; by default the target's"},
    {"target", "The service's URL, where the WSDL's is wrong"},
    {"to", "The wsa:To that the service expects, where that is not the URL dialled"},
    {"wsdl", "The WSDL's file or URL, if it is not at URL?wsdl"},
    {"wsdl_port", "The port of the WSDL to use"},
    {"allow_imports", "A URL below which the WSDL may import from another host"},
    {"exchange", "one-way or request-reply"},
    {"ca", "The certificate authority to trust"},
    {"client_certificate", "The certificate to show to the target"},
    {"client_key", "That certificate's key"},
    {"proxy", "An outbound HTTP proxy"},
}};

struct SecurityOption {
  const char* name;
  const char* key;  // One that starts with a dot is of the side that our certificate is for.
  const char* help;
};

constexpr std::array<SecurityOption, 7> security_options{{
    {"--certificate", ".certificate", "Our certificate for WS-Security: PEM, DER or PKCS #12"},
    {"--key", ".key", "That certificate's key"},
    {"--key-password-file", ".key_password.file", "A file with that key's password"},
    {"--target-certificate", "security.target_certificate", "The target's, for WS-Security"},
    {"--security-policy", "security.policy",
     "A preset or a file, for a target that publishes none"},
    {"--caller-policy", "caller_security.policy", "A preset or a file that callers must follow"},
    {"--caller-ca", "caller_security.ca",
     "The authority for the certificates that callers sign with"},
}};

// Our certificate is for the callers' side if front is to secure that, and else for the target's.
discovery::Request with_sides_named(discovery::Request request) {
  const bool is_for_callers = request.direction == discovery::Direction::front &&
                              request.settings.contains("caller_security.policy");
  for (const SecurityOption& option : security_options) {
    if (option.key[0] != '.') continue;
    if (const auto given = request.settings.extract(option.key)) {
      request.settings[(is_for_callers ? "caller_security" : "security") + given.key()] =
          given.mapped();
    }
  }
  return request;
}

// Adds a command that takes a configuration file and nothing else.
void add_file_command(CLI::App& command, int (*perform)(const std::string&), int& exit_code) {
  const auto file = std::make_shared<std::string>();
  command.add_option("CONFIG", *file, "The configuration file")->required();
  command.callback([=, &exit_code] { exit_code = perform(*file); });
}

void add_route(CLI::App& command, int& exit_code) {
  const auto request = std::make_shared<RouteRequest>();
  command.add_option("CONFIG", request->config_file, "The configuration file")->required();
  command.add_option("MESSAGE", request->message_file, "A file with a SOAP envelope")->required();
  command.add_option("--from", request->source, "The endpoint that publishes it; else the first");
  command.add_option("--action", request->action, "Its SOAPAction, if it has no wsa:Action");
  command.add_option("--caller", request->caller, "Its caller")->capture_default_str();
  command.add_option("--to", request->addressee, "The subscriber that it is addressed to");
  command.callback([=, &exit_code] { exit_code = route(*request); });
}

void add_policy(CLI::App& command, int& exit_code) {
  const auto request = std::make_shared<PolicyRequest>();
  command.add_option("LOCATION", request->location, "A WSDL or a policy: a file or a URL")
      ->required();
  command.add_flag("--json", request->json, "Print JSON, with an object for each port");
  command.add_option("--ca", request->ca_file, "The certificate authority to trust");
  command
      .add_option("--allow-imports", request->allow_imports,
                  "A URL below which it may import from another host")
      ->allow_extra_args(false);
  command.callback([=, &exit_code] { exit_code = show_policy(*request); });
}

void add_quick_start(CLI::App& command, discovery::Direction direction, int& exit_code) {
  const auto request = std::make_shared<discovery::Request>(discovery::Request{direction});
  const auto write_to = std::make_shared<std::string>();
  command.option_defaults()->always_capture_default();
  command.add_option("URL", request->location, "The service's URL, or its WSDL's URL or file")
      ->required();
  command.add_option("--listen", request->listen, "The address for callers");
  command.add_option("--public-url", request->public_url, "How callers reach that address");
  command.add_option("--admin", request->admin_listen, "The address of the status page");
  command.add_option("--store", request->store, "The folder for messages and the admin token");
  const auto add_setting = [&](const std::string& option, const char* key, const char* help) {
    command.add_option_function<std::string>(
        option, [request, key](const std::string& value) { request->settings[key] = value; }, help);
  };
  for (const auto& [key, help] : endpoint_options) {
    std::string option = std::string("--") + key;
    std::ranges::replace(option, '_', '-');
    add_setting(option, key, help);
  }
  for (const auto& [name, key, help] : security_options) add_setting(name, key, help);
  const auto set = [request](const std::vector<std::string>& pairs) {
    for (const std::string& pair : pairs) {
      const std::size_t equals = pair.find('=');
      if (equals == std::string::npos) throw CLI::ValidationError("--set", "write KEY=VALUE");
      request->settings[pair.substr(0, equals)] = pair.substr(equals + 1);
    }
  };
  command
      .add_option_function<std::vector<std::string>>(
          "--set", set, "Any other setting of the endpoint, as in policy.window=8")
      ->allow_extra_args(false);
  command.add_option("--write", *write_to, "Write the configuration to this new file, and exit");
  command.callback(
      [=, &exit_code] { exit_code = quick_start(with_sides_named(*request), *write_to); });
}

// Adds a command that works on a proxy's state, with the options that say which proxy.
std::shared_ptr<Order> add_order(CLI::App& command, int (*perform)(const Order&), int& exit_code) {
  auto order = std::make_shared<Order>(Order{.verb = command.get_name()});
  Whereabouts& where = order->where;
  command.add_option("-c,--config", where.configuration, "The proxy's configuration file");
  command.add_option("--store", where.store, "Or its store, if it has no such file");
  command.add_option("--admin", where.admin, "Or the URL of its admin listener");
  command.add_option("--token-file", where.token_file, "The file that holds the token");
  command.add_option("--ca", where.ca_file, "The certificate authority to trust");
  command.add_flag("--json", order->json, "Print JSON");
  command.callback([=, &exit_code] { exit_code = perform(*order); });
  return order;
}

void add_filters(CLI::App& command, const std::shared_ptr<Order>& order, bool for_listing) {
  const auto add = [&](const std::string& name, const char* help) {
    const auto set = [order, name](const std::string& value) {
      // An unset shell variable must not widen a bulk action.
      if (value.empty()) throw CLI::ValidationError("--" + name, "it is empty");
      order->filter[name] = value;
    };
    command.add_option_function<std::string>("--" + name, set, help);
  };
  add("state", "Those in this state, such as dead, in_doubt or queued");
  add("endpoint", "Those of this endpoint");
  add("cause", "Those whose last setback is exactly this, or has this pattern as status shows it");
  add("sequence", "Those on the sequence with this id");
  if (!for_listing) return;
  add("search", "Those with this identifier, or this text in their Body");
  add("order", "oldest or newest first");
  add("after", "Go on after this id");
}

void add_content_commands(CLI::App& app, int& exit_code) {
  CLI::App& resend = *app.add_subcommand("resend", "Send a dead or delivered message as a new one");
  const auto resending = add_order(resend, resend_message, exit_code);
  resend.add_option("ID", resending->subjects, "The message")->required()->expected(1);
  resend
      .add_option("--body", resending->file, "A file with the envelope to send in place of its own")
      ->check(CLI::ExistingPath);

  CLI::App& download =
      *app.add_subcommand("download", "Write a whole message, secrets and all, to a file");
  const auto downloading = add_order(download, download_message, exit_code);
  download.add_option("ID", downloading->subjects, "The message")
      ->required()
      ->expected(1)
      ->allow_extra_args(false);
  download
      .add_option("FILE", downloading->file, "It gets XML or, with attachments, a MIME message")
      ->required();
  download.add_flag("--envelope", downloading->only_envelope,
                    "Leave the attachments out, as resend --body wants");
}

void add_audit(CLI::App& command, int& exit_code) {
  const auto order = add_order(command, show_audit, exit_code);
  command.add_option_function<std::string>(
      "--search", [order](const std::string& value) { order->filter["search"] = value; },
      "An id, MessageID, key, property, trace id, SHA-256, caller, endpoint or operator");
  command.add_option("--limit", order->limit, "About the most matches to show")
      ->check(CLI::PositiveNumber);
  command.add_option("--folder", order->file, "Read this folder of its files, and ask no proxy")
      ->check(CLI::ExistingDirectory);
}

void add_operations(CLI::App& app, int& exit_code) {
  CLI::App& status = *app.add_subcommand("status", "Show what a running proxy is doing");
  status.add_option("CONFIG", add_order(status, show_status, exit_code)->where.configuration,
                    "The same as --config");

  CLI::App& messages = *app.add_subcommand("messages", "List messages, or tell one's story");
  const auto listing = add_order(messages, show_messages, exit_code);
  messages.add_option("ID", listing->subjects, "The messages to show in full");
  messages.add_option("--limit", listing->limit, "The most to list")->check(CLI::PositiveNumber);
  add_filters(messages, listing, true);

  for (const auto& [name, help] :
       {std::pair("retry", "Send messages again; with --endpoint alone, try its target now"),
        std::pair("discard", "Give messages up; for a day they can be restored"),
        std::pair("restore", "Undo a discard")}) {
    CLI::App& command = *app.add_subcommand(name, help);
    const auto order = add_order(command, act_on_messages, exit_code);
    command.add_option("ID", order->subjects, "The messages; or give --state");
    add_filters(command, order, false);
    command.add_flag("--dry-run", order->dry_run, "Only count those that it would change");
  }
  add_content_commands(app, exit_code);
  add_audit(*app.add_subcommand("audit", "Show what became of messages, and what operators did"),
            exit_code);

  for (const auto& [name, help] :
       {std::pair("pause", "Keep accepting for an endpoint, but send nothing"),
        std::pair("resume", "Send again after a pause"),
        std::pair("trace", "Write an endpoint's traffic to the log")}) {
    CLI::App& command = *app.add_subcommand(name, help);
    const auto order = add_order(command, act_on_endpoints, exit_code);
    command.add_option("ENDPOINT", order->subjects, "Its name")->required();
    if (order->verb == "trace") command.add_flag("--off", order->off, "Stop the trace");
    if (order->verb != "pause") continue;
    command.add_option("--for", order->pause_for, "Resume after this long, such as 2h")
        ->excludes(command.add_option("--until", order->pause_until,
                                      "Or at this time, such as 2027-01-31T06:00:00+01:00"));
  }
  add_order(*app.add_subcommand("reload", "Have a running proxy read its configuration again"),
            reload_settings, exit_code);

  CLI::App& token = *app.add_subcommand("token", "Print the admin token");
  const auto which = add_order(token, show_token, exit_code);
  token.add_flag("--read-only", which->read_only, "The one that can look but not act")
      ->excludes(
          token.add_option("--name", which->operator_name, "That of one of [admin] operators"));
}

void add_store_commands(CLI::App& store, int& exit_code) {
  store.require_subcommand(1);
  CLI::App& check = *store.add_subcommand("check", "Verify a stopped proxy's store, or a backup");
  check.add_option("FOLDER", add_order(check, check_store, exit_code)->where.store,
                   "The same as --store");
  add_order(*store.add_subcommand("backup", "Copy a running proxy's store"), back_up_store,
            exit_code);
  CLI::App& migrate = *store.add_subcommand(
      "migrate", "Move a stopped proxy's SQLite store into the PostgreSQL of its [store] url");
  migrate.add_option("CONFIG", add_order(migrate, migrate_store, exit_code)->where.configuration,
                     "The same as --config");
  CLI::App& salvage =
      *store.add_subcommand("salvage", "Make a new store of all that can be read in a damaged one");
  const auto folders = std::make_shared<Order>();
  salvage.add_option("FROM", folders->where.store, "The damaged store's folder")->required();
  salvage.add_option("TO", folders->subjects, "A new folder")->required()->expected(1);
  salvage.callback([=, &exit_code] { exit_code = salvage_store(*folders); });
  CLI::App& dump = *store.add_subcommand("export", "Print messages as JSON lines");
  const auto order = add_order(dump, export_store, exit_code);
  add_filters(dump, order, true);
  dump.add_flag("--with-secrets", order->with_secrets, "Also those that hold secrets, as they are")
      ->excludes(dump.add_flag("--hide-secrets", order->hide_secrets,
                               "Also those, with their secrets hidden"));
}

int parse_and_run(int argc, const char* const* argv) {
  CLI::App app("A durable WS-ReliableMessaging proxy.", "rmproxy");
  app.set_version_flag("--version", "rmproxy " RMPROXY_VERSION);
  app.require_subcommand(0, 1);

  int exit_code = 0;
  add_file_command(*app.add_subcommand("run", "Serve the endpoints of a configuration file"), run,
                   exit_code);
  add_file_command(*app.add_subcommand("check", "Show the effective settings and their origins"),
                   check, exit_code);
  add_quick_start(*app.add_subcommand("front", "Put WS-RM in front of a plain service"),
                  discovery::Direction::front, exit_code);
  add_quick_start(*app.add_subcommand("reach", "Give a WS-RM partner a plain address"),
                  discovery::Direction::reach, exit_code);
  add_route(*app.add_subcommand("route", "Explain who would get a published message"), exit_code);
  add_policy(*app.add_subcommand("policy", "Show the policy of each port of a WSDL"), exit_code);
  add_operations(app, exit_code);
  add_store_commands(*app.add_subcommand("store", "Check, back up, export or salvage the store"),
                     exit_code);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : exit_usage;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return exit_usage;
  }
  return exit_code;
}

}  // namespace

int run_command_line(int argc, const char* const* argv) {
  try {
    return parse_and_run(argc, argv);
  } catch (const Stop& stop) {
    fail({stop.what()});
    return stop.exit_code;
  } catch (const std::exception& error) {
    return fail({error.what()});
  }
}

}  // namespace rmproxy::cli
