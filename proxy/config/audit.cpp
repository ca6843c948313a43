#include "proxy/config/audit.h"

#include <fmt/core.h>

#include "proxy/routing/properties.h"

namespace rmproxy::config {

void settle_audit(const Node& table, const Vocabulary& vocabulary, core::Settings& settings,
                  Findings& findings) {
  core::AuditSettings& audit = settings.audit;
  for (const std::string& name : audit.property_names) {
    Result<> fit = vocabulary.check_property(name);
    if (fit && settings.secrecy.covers(name)) {
      fit = Error{name + " is named like a secret, and the audit trail holds none"};
    }
    if (fit) continue;
    findings.errors.push_back(
        fmt::format("{}: [audit] properties: {}", table["properties"].origin, fit.error().message));
  }
  if (audit.property_names.empty()) return;
  audit.properties =
      std::make_shared<const routing::Properties>(vocabulary.properties.only(audit.property_names));
}

}  // namespace rmproxy::config
