// Which wsa:To each target goes by, where its WSDL leaves two candidates. It is learned anew at
// each start, from the first message that the target takes.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

#include "proxy/core/runtime/settings.h"
#include "proxy/core/runtime/shell.h"

namespace rmproxy::channel {

class Addressees {
 public:
  struct Choice {
    std::string_view to;
    std::string_view other;  // To try if that is refused; empty if there is none.
  };
  // The views last as long as the settings, which must have a target.
  Choice choose(const EndpointSettings& settings) const;
  void on_answer(const std::string& endpoint, const std::string& to, const Answer& answer);

 private:
  std::unordered_map<std::string, std::string> taken_;  // By endpoint.
};

// Whether the target said that it has no service by the name in wsa:To, so that nothing ran.
bool is_misaddressed(const Answer& answer);

}  // namespace rmproxy::channel
