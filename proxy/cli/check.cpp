// Prints a configuration as the proxy would run it.
#include "proxy/cli/check.h"

#include "proxy/cli/order.h"
#include "proxy/cli/output.h"
#include "proxy/config/config.h"

namespace rmproxy::cli {
namespace {

void print_settings(std::string_view title, const std::vector<core::ShownSetting>& settings) {
  std::vector<Row> rows;
  rows.reserve(settings.size());
  for (const auto& [name, value, origin] : settings) rows.push_back({name, value, origin});
  print_line(title);
  print_columns(rows);
  print_line("");
}

}  // namespace

int check(const std::string& file) {
  const config::Configuration configuration = or_stop(config::load_file(file));
  print_settings("proxy", configuration.shown);
  for (const auto& endpoint : configuration.options.core.endpoints) {
    print_settings("endpoint " + endpoint->name, endpoint->shown);
  }
  print_warnings(configuration.warnings);
  print_line(file + " is valid");
  return 0;
}

}  // namespace rmproxy::cli
