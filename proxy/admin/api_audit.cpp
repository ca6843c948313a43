// The API's path /api/audit, and the entries for what operators do outside the core.
#include "proxy/admin/api.h"
#include "proxy/admin/audit.h"
#include "proxy/admin/parameters.h"

namespace rmproxy::admin {

void Api::get_audit(const Call& call) {
  AuditQuestion question{.value = std::string(trim(call.text("search"))),
                         .limit = page_size_in(call)};
  if (const std::int64_t after = optional_id_in(call, "after")) {
    question.after = store::audit::Position{after};
  }
  engine_.audit().with_archive(
      [call, question, settings = runner_.shared_settings()](store::audit::Archive& archive) {
        boost::json::object page = search_audit(archive, question, settings->aliases);
        page["enabled"] = settings->audit.is_enabled;
        call.reply(std::move(page));
      },
      [call](const Error& error) {
        call.refuse(503, "the audit trail cannot be read: " + error.message);
      });
}

void Api::audit_action(const std::string& operator_name, std::string_view deed) {
  runner_.with_console(
      [&](const core::Console& console) { console.used_by(operator_name).note(deed); });
}

void Api::note_reload(std::string failure) {
  audit_action({}, failure.empty() ? "the settings are reloaded" : "a reload is refused");
  reload_failure_ = std::move(failure);
}

}  // namespace rmproxy::admin
