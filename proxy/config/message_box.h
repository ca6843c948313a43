// Reads every endpoint's subscriptions, and checks them against the publishers.
#pragma once

#include "proxy/config/vocabulary.h"
#include "proxy/core/runtime/settings.h"

namespace rmproxy::config {

// Completes `settings`, whose endpoints have been read from `endpoints` without an error.
void read_message_box(const Node& endpoints, const Vocabulary& vocabulary, core::Settings& settings,
                      Findings& findings);

}  // namespace rmproxy::config
