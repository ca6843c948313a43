// What the standard assertions and those of WCF, Metro, WebLogic, SAP and Sandesha2 mean.
#pragma once

#include <vector>

#include "policy/normal_form.h"
#include "policy/terms.h"

namespace rmproxy::policy {

// One Terms for each alternative. A malformed value is reported to `normaliser`.
std::vector<Terms> interpret(const NormalForm& form, Normaliser& normaliser);

}  // namespace rmproxy::policy
