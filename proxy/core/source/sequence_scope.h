// Which messages may share an outbound sequence, and so whose its cookies are.
//
// Promise: callers share a sequence only where the endpoint says sequence = "shared".
#pragma once

#include "proxy/core/deliveries/deliveries.h"

namespace rmproxy::core {

inline constexpr std::string_view spare_mark = "\nspare";  // Ends the scope of a spare.
inline bool is_spare(const store::Outbound& record) { return record.scope.ends_with(spare_mark); }

std::string scope_of(const Delivery& delivery);
// Empty unless its caller names a session. The name itself may be a secret.
std::string session_named_in(const store::Message& message);
// After a control exchange. Returns whether that changed the record.
bool keep_cookies(store::Outbound& record, const Endpoint& endpoint, const Answer& answer,
                  bool has_changed_credentials = false);

}  // namespace rmproxy::core
