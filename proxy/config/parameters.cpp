#include "proxy/config/parameters.h"

#include <fmt/format.h>

#include "base/headers.h"
#include "proxy/secrets/secrecy.h"

namespace rmproxy::config::field {

Field form_parameters(std::map<std::string, std::string>& values) {
  const auto read = [&values](const Node& table) -> Result<> {
    Error misshapen{R"(takes a table of texts, as in { resource = "https://erp.example" })"};
    if (table.kind != Node::Kind::table) return misshapen;
    for (const Node& each : table.children) {
      if (http::is_one_of(each.key, {"grant_type", "scope", "client_id", "client_secret"}))
        return Error{each.key + " is written by the proxy; leave it out"};
      if (secrets::Secrecy().covers(each.key))
        return Error{each.key + " is named like a secret, and parameters are shown; leave it out"};
      if (each.kind != Node::Kind::scalar) return misshapen;
      values[each.key] = each.text;
    }
    return {};
  };
  const auto show = [&values] {
    std::vector<std::string> pairs;
    pairs.reserve(values.size());
    for (const auto& [name, value] : values)
      pairs.push_back(fmt::format("{} = {}", toml_string(name), toml_string(value)));
    return pairs.empty() ? "" : fmt::format("{{ {} }}", fmt::join(pairs, ", "));
  };
  return {read, show};
}

}  // namespace rmproxy::config::field
