#include "proxy/core/runtime/runtime.h"

namespace rmproxy::core {

Endpoint& Runtime::endpoint(std::string_view name) {
  if (const auto known = endpoints.find(name); known != endpoints.end()) return known->second;
  const std::string key(name);
  const std::string via = "rmproxy-" + ids.pseudonym("via " + key).substr(0, 10);
  return endpoints.try_emplace(key, key, via).first->second;
}

void Runtime::configure(Settings new_settings) {
  settings = std::move(new_settings);
  for (auto& [name, known] : endpoints) known.configure(nullptr);
  for (const auto& configured : settings.endpoints) {
    Endpoint& known = endpoint(configured->name);
    known.configure(configured);
    known.shown_name = settings.aliases.shown(configured->name);
  }
}

}  // namespace rmproxy::core
