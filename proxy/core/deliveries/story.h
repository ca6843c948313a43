// A delivery's story as it is stored: a line for each setback, of which the oldest give way.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "store/records.h"

namespace rmproxy::core {

// Each is followed by the other message's id. Such a line never gives way.
inline constexpr std::string_view resent_from_note = "an operator resent it from message ";
inline constexpr std::string_view resent_as_note = "an operator resent it as message ";
// The last such line does not give way either.
inline constexpr std::string_view renewed_note = "its expire_after counts from here";

struct Event {
  Instant at{};
  std::string text;
  std::string detail;  // Of the fault that it tells of.

  // Zero unless it is that note.
  store::DeliveryId link(std::string_view note) const;
};

// One line, cut short between characters.
std::string as_line(std::string text, std::size_t max_size);

void add_event(std::string& story, Instant at, std::string_view line);
// For the event that is added next.
void add_detail(std::string& story, Instant at, std::string detail);
std::vector<Event> events_in(std::string_view story);

}  // namespace rmproxy::core
