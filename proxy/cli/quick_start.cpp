// Says what was decided and what to try next. What runs is the very text that --write saves.
#include "proxy/cli/quick_start.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "proxy/cli/order.h"
#include "proxy/cli/output.h"
#include "proxy/cli/serve.h"
#include "proxy/config/files.h"

namespace rmproxy::cli {
namespace {

// The commands hold a partner's text, and people paste them.
std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("/:._-%").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? R"('\'')" : std::string(1, c);
  return word + "'";
}

void announce_endpoint(const std::string& url, const core::EndpointSettings& endpoint) {
  std::vector<Row> rows;
  for (const auto& [name, value, origin] : endpoint.shown) {
    if (origin != "default" && !name.starts_with("operation.")) rows.push_back({name, value});
  }
  const bool plain = endpoint.accept == core::Accept::plain;
  print_line(fmt::format("Serving {} callers at {} with:", plain ? "plain" : "WS-RM", url));
  print_columns(rows);
  // The proxy serves the WSDL itself. Any message would be a real one to the service.
  print_line("Each message that is posted there goes to the service. This sends it nothing.");
  print_line("Try:");
  print_line((plain ? "  curl " : "  rmproxy policy ") + shell_word(url + "?wsdl"));
}

}  // namespace

int quick_start(const discovery::Request& request, const std::string& write_to) {
  if (std::filesystem::exists(write_to)) return fail({write_to + " exists; name a new file"});
  const discovery::Discovery found = or_stop(discovery::discover(request));
  for (const std::string& note : found.notes) print_line(note);

  const Load load = [&](const config::LoadOptions& how) {
    Result<config::Configuration> loaded = config::load_text(found.configuration, "", how);
    if (loaded) loaded->options.names_are_made_up = true;
    return loaded;
  };
  if (write_to.empty()) {
    return serve(load, [](const std::string& url, const core::Settings& settings) {
      announce_endpoint(url + settings.endpoints.front()->path, *settings.endpoints.front());
    });
  }

  print_warnings(or_stop(load({})).warnings);
  or_stop(config::replace_file(write_to, found.configuration));
  print_line(fmt::format("Wrote {}. Try:\n  rmproxy run {}", write_to, shell_word(write_to)));
  return 0;
}

}  // namespace rmproxy::cli
