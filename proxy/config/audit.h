// Settles what [audit] refers to.
#pragma once

#include "proxy/config/vocabulary.h"

namespace rmproxy::config {

// Finds the properties that `table` names.
void settle_audit(const Node& table, const Vocabulary& vocabulary, core::Settings& settings,
                  Findings& findings);

}  // namespace rmproxy::config
