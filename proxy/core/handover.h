// The core's face toward a cluster: endpoints come and go while the others carry on.
#pragma once

#include <string_view>

#include "proxy/core/runtime/settings.h"
#include "store/database.h"

namespace rmproxy::core {

struct Parts;

class Handover {
 public:
  explicit Handover(Parts& parts) : parts_(parts) {}

  // Adds the endpoints of `snapshot`.
  void take_over(Settings settings, store::Snapshot snapshot);
  // It starts nothing new from now on. Ask again until it is true: nothing of it is in flight.
  bool wind_down(std::string_view name);
  // All that were winding down go on. Reconfigure afterwards, to wake them.
  void call_off();
  // Drops all that the core holds of an endpoint that has wound down, and writes nothing. No write
  // or read may be outstanding. If it is false, something is left, and the core must be thrown
  // away.
  [[nodiscard]] bool forget(std::string_view name);
  // What rested in the history for the endpoints that have gone.
  void subtract(const std::map<store::QueueId, store::QueueTotals>& resting);

 private:
  Parts& parts_;
};

}  // namespace rmproxy::core
