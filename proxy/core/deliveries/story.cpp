#include "proxy/core/deliveries/story.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace rmproxy::core {
namespace {

constexpr std::size_t max_story_size = 3072;
constexpr std::size_t max_detail_size = 1500;
constexpr std::string_view detail_mark = "\tdetail ";

std::string_view text_of_line(std::string_view line) { return line.substr(line.find(' ') + 1); }

void shorten(std::string& story) {
  for (std::size_t start = 0; story.size() > max_story_size && start < story.size();) {
    const std::size_t end = std::min(story.find('\n', start), story.size() - 1) + 1;
    const std::string_view text = text_of_line(std::string_view(story).substr(start, end - start));
    const bool is_last_renewal =
        text.starts_with(renewed_note) && story.find(renewed_note, end) == std::string::npos;
    if (text.starts_with(resent_from_note) || text.starts_with(resent_as_note) || is_last_renewal) {
      start = end;
    } else {
      story.erase(start, end - start);
    }
  }
}

}  // namespace

store::DeliveryId Event::link(std::string_view note) const {
  if (!text.starts_with(note)) return {};
  return store::DeliveryId{parse_integer<std::int64_t>(text.substr(note.size())).value_or(0)};
}

std::string as_line(std::string text, std::size_t max_size) {
  if (text.size() > max_size) {
    std::size_t end = max_size;
    while (end > 0 && (static_cast<unsigned char>(text[end]) & 0xC0U) == 0x80U) --end;
    text.replace(end, std::string::npos, "...");
  }
  std::ranges::replace(text, '\n', ' ');
  return text;
}

void add_event(std::string& story, Instant at, std::string_view line) {
  shorten(story);
  story += fmt::format("{} {}\n", at.time_since_epoch().count(), line);
}

void add_detail(std::string& story, Instant at, std::string detail) {
  add_event(story, at, std::string(detail_mark) + as_line(std::move(detail), max_detail_size));
}

std::vector<Event> events_in(std::string_view story) {
  std::vector<Event> events;
  std::string detail;
  for_each_piece(story, '\n', [&](std::string_view line) {
    const auto time = parse_integer<std::int64_t>(line.substr(0, line.find(' ')));
    const std::string_view text = text_of_line(line);
    if (text.starts_with(detail_mark)) {
      detail = text.substr(detail_mark.size());
    } else if (time) {
      events.push_back(
          {Instant(Duration(*time)), std::string(trim(text)), std::exchange(detail, {})});
    }
  });
  return events;
}

}  // namespace rmproxy::core
