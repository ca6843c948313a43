// The headers that travel with a message from end to end. The core keeps them as they are stored,
// in lines of text, which cost one allocation however many there are.
#pragma once

#include <string>
#include <string_view>

#include "base/headers.h"
#include "base/text.h"

namespace rmproxy::core {

inline constexpr std::string_view idempotency_header = "Idempotency-Key";
inline constexpr std::string_view redelivery_header = "Rmproxy-Redelivery";
inline constexpr std::string_view caller_header = "Rmproxy-Caller";
inline constexpr std::string_view session_header = "Rmproxy-Session";
inline constexpr std::string_view trail_header = "Rmproxy-Trail";
inline constexpr std::string_view addressee_header = "Rmproxy-Subscriber";
// Kept with a published message only if it came with no Action, so that a plain service gets none.
inline constexpr std::string_view no_action_header = "SOAPAction";
// Kept with an MTOM reply only if its request was MTOM too. Any other is inlined for its caller.
inline constexpr std::string_view takes_mtom_header = "MIME-Version";

template <typename Visit>
void for_each_header(std::string_view lines, const Visit& visit) {
  for_each_piece(lines, '\n', [&](std::string_view line) {
    const std::size_t colon = line.find(':');
    if (colon != std::string_view::npos) visit(line.substr(0, colon), line.substr(colon + 1));
  });
}

// Less those that belong to one message, for a sequence's control messages.
std::string sequence_headers(std::string_view passed);

void append_header(std::string& lines, std::string_view name, std::string_view value);
http::Headers to_headers(std::string_view lines);
std::string_view find_header(std::string_view lines, std::string_view name);
// How many Via headers have that mark.
int times_via(std::string_view lines, std::string_view mark);

}  // namespace rmproxy::core
