// Finds the certificates that a configuration names, so that their expiry can be foreseen.
#pragma once

#include <vector>

#include "proxy/options/options.h"

namespace rmproxy::config {

// Each once, the soonest to expire first. `shown` has the settings outside the endpoints.
std::vector<WatchedCertificate> certificates_named_in(const Options& options,
                                                      const std::vector<core::ShownSetting>& shown);

}  // namespace rmproxy::config
