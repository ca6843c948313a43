// How much of a message an operator is shown.
#pragma once

#include <cstddef>

#include "proxy/core/runtime/outgoing.h"
#include "proxy/secrets/echoes.h"
#include "store/database.h"

namespace rmproxy::admin {

struct Disclosure {
  std::size_t body_limit = 0;
  bool is_exact = false;  // Nothing is hidden; "has_secrets" is there if something would be.
  secrets::Secrecy secrecy;
};

// A fault that repeats a secret which is no longer known loses its words. It must have its message.
inline Disclosure disclosure_for(const store::Loaded& loaded, Disclosure disclosure) {
  if (loaded.delivery.progress.story.find(secrets::echo_note) == std::string::npos) {
    return disclosure;
  }
  for (const char* part : {"faultstring", "Reason", "detail"}) {
    disclosure.secrecy.names.emplace_back(part);
  }
  if (!core::is_soap(*loaded.message)) disclosure.body_limit = 0;
  return disclosure;
}

}  // namespace rmproxy::admin
