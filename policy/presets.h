// Security policies by name, for the modes of WCF's standard bindings.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "policy/protection.h"

namespace rmproxy::policy {

inline constexpr std::array<std::string_view, 7> preset_names{"message-certificate",
                                                              "message-username",
                                                              "message-anonymous",
                                                              "transport-certificate",
                                                              "transport-username",
                                                              "mutual-certificate",
                                                              "signed"};

struct Preset {
  Protection protection;
  Coverage operations;  // Of their requests and responses. It includes protection.coverage.
};

// Nothing for an unknown name. `conversation` matters to those that have WS-SecureConversation.
std::optional<Preset> find_preset(std::string_view name, Generation generation, bool conversation);

}  // namespace rmproxy::policy
