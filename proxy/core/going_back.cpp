#include "proxy/core/going_back.h"

#include <fmt/core.h>

#include "proxy/core/deliveries/deliveries.h"

namespace rmproxy::core {

void note_going_back(Context& context, Endpoint& endpoint, std::string_view sequence,
                     std::string_view sign) {
  endpoint.note_error(context.now(), sequence,
                      fmt::format("{}, so that sequence is ended; if the store was put back, what "
                                  "was accepted after it was copied is gone from it, and what "
                                  "waited in it is now flagged as a possible repeat",
                                  sign));
  if (context.ids.mark_loaded_as_copied()) context.deliveries->flag_copied();
}

}  // namespace rmproxy::core
