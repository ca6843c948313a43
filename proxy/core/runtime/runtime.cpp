#include "proxy/core/runtime/runtime.h"

#include "base/lookup.h"

namespace rmproxy::core {

Endpoint& Runtime::endpoint(std::string_view name) {
  if (Endpoint* known = pointer_in(endpoints_by_name, name)) return *known;
  const std::string key(name);
  const std::string via = "rmproxy-" + ids.pseudonym("via " + key).substr(0, 10);
  Endpoint& made = endpoints.try_emplace(key, key, via).first->second;
  endpoints_by_name.emplace(made.name(), &made);
  return made;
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
