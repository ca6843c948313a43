// Prints what could be read, and then what could not.
#include "proxy/cli/show_policy.h"

#include <set>

#include "base/url_path.h"
#include "policy/report.h"
#include "proxy/cli/order.h"
#include "proxy/cli/output.h"
#include "proxy/config/fetch.h"
#include "proxy/secrets/redaction.h"

namespace rmproxy::cli {

int show_policy(const PolicyRequest& request) {
  config::FetchOptions options{
      .transport = std::make_shared<const http::Transport>(http::Transport{request.ca_file})};
  for (const std::string& place : request.allow_imports) {
    options.allow_imports.push_back(or_stop(Url::parse(place)));
  }
  const std::string& given = request.location;
  const auto [description, warnings] = or_stop(
      config::fetch_description(policy::is_remote(given) ? encode_path(given) : given, options));

  std::set<std::string> errors;
  if (request.json) print_line(policy::to_json(description));
  for (const policy::Port& port : description.ports) {
    errors.insert(port.errors.begin(), port.errors.end());
    if (request.json) continue;
    std::vector<Row> rows;
    for (const auto& [name, value] : policy::summarise(port)) {
      rows.push_back({name, secrets::redacted_urls(value)});
    }
    print_line(port.label);
    print_columns(rows);
  }
  print_warnings(warnings);
  if (description.ports.empty()) print_warnings({given + " has no binding and no policy"});
  print_warnings({errors.begin(), errors.end()});
  // What a missing import leaves undefined is no mistake in the file.
  return errors.empty() || !description.missing.empty() ? 0 : 1;
}

}  // namespace rmproxy::cli
