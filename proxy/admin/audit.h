// A search of the audit trail, as the API and the command give it.
#pragma once

#include <boost/json/object.hpp>
#include <string>

#include "base/aliases.h"
#include "store/audit/archive.h"

namespace rmproxy::admin {

struct AuditQuestion {
  std::string value;  // Empty for all entries.
  store::audit::Position after = store::audit::Position::end;
  std::size_t limit = 1;
};

// A page of entries, newest first. It is slow, and may throw a store::Failure.
boost::json::object search_audit(store::audit::Archive& archive, const AuditQuestion& question,
                                 const Aliases& aliases);

}  // namespace rmproxy::admin
