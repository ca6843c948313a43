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

#include "proxy/cli/check.h"
#include "proxy/cli/output.h"
#include "proxy/cli/quick_start.h"
#include "proxy/cli/run.h"
#include "proxy/cli/show_policy.h"

namespace rmproxy::cli {
namespace {

constexpr int exit_usage = 2;

// Options of front and reach that each give the endpoint's setting of the same name.
constexpr std::array<std::pair<const char*, const char*>, 10> endpoint_options{{
    {"path", "The path to serve; by default the target's"},
    {"target", "The service's URL, where the WSDL's is wrong"},
    {"wsdl", "The WSDL's file or URL, if it is not at URL?wsdl"},
    {"wsdl_port", "The port of the WSDL to use"},
    {"allow_imports", "A URL below which the WSDL may import from another host"},
    {"exchange", "one-way or request-reply"},
    {"ca", "The certificate authority to trust"},
    {"client_certificate", "The certificate to show to the target"},
    {"client_key", "That certificate's key"},
    {"proxy", "An outbound HTTP proxy"},
}};

// Adds a command that takes a configuration file and nothing else.
void add_file_command(CLI::App& command, int (*perform)(const std::string&), int& exit_code) {
  const auto file = std::make_shared<std::string>();
  command.add_option("CONFIG", *file, "The configuration file")->required();
  command.callback([=, &exit_code] { exit_code = perform(*file); });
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

void add_quick_start(CLI::App& command, config::Direction direction, int& exit_code) {
  const auto request = std::make_shared<config::Request>(config::Request{direction});
  const auto write_to = std::make_shared<std::string>();
  command.option_defaults()->always_capture_default();
  command.add_option("URL", request->location, "The service's URL, or its WSDL's URL or file")
      ->required();
  command.add_option("--listen", request->listen, "The address for callers");
  command.add_option("--public-url", request->public_url, "How callers reach that address");
  command.add_option("--admin", request->admin_listen, "The address of the status page");
  command.add_option("--store", request->store, "The folder for messages and the admin token");
  for (const auto& [key, help] : endpoint_options) {
    std::string option = std::string("--") + key;
    std::ranges::replace(option, '_', '-');
    command.add_option_function<std::string>(
        option, [request, key = key](const std::string& value) { request->settings[key] = value; },
        help);
  }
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
  command.callback([=, &exit_code] { exit_code = quick_start(*request, *write_to); });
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
                  config::Direction::front, exit_code);
  add_quick_start(*app.add_subcommand("reach", "Give a WS-RM partner a plain address"),
                  config::Direction::reach, exit_code);
  add_policy(*app.add_subcommand("policy", "Show the policy of each port of a WSDL"), exit_code);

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
  } catch (const std::exception& error) {
    return fail({error.what()});
  }
}

}  // namespace rmproxy::cli
