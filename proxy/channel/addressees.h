// Which wsa:To each target goes by, where its WSDL leaves two candidates. It is learned anew at
// each start, from the first message that the target takes.
//
// Threads: any.
#pragma once

#include <mutex>
#include <string>
#include <unordered_map>

#include "proxy/channel/unpacking.h"
#include "proxy/core/runtime/settings.h"

namespace rmproxy::channel {

class Addressees {
 public:
  struct Choice {
    std::string_view to;
    std::string_view other;  // To try if that is refused; empty if there is none.
  };

  // The views last as long as the settings, which must have a target.
  Choice choose(const core::EndpointSettings& settings) const;
  // False if the target said that it has no service by that name, so that nothing ran.
  bool learn(const std::string& endpoint, std::string_view to, const Unpacked& answer);

 private:
  mutable std::mutex mutex_;
  std::unordered_map<std::string, std::string> taken_;  // By endpoint.
};

}  // namespace rmproxy::channel
