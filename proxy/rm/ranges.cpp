#include "proxy/rm/ranges.h"

#include <algorithm>

#include "base/text.h"

namespace rmproxy::rm {

void Ranges::add(Range range) {
  range.lower = std::max<MessageNumber>(range.lower, 1);
  if (range.lower > range.upper) return;

  // From `first` to `last` are those that the new range touches or overlaps.
  const auto first = std::ranges::lower_bound(ranges_, range.lower - 1, {}, &Range::upper);
  const auto last = std::partition_point(
      first, ranges_.end(), [&](const Range& other) { return other.lower - 1 <= range.upper; });
  if (first == last) {
    ranges_.insert(first, range);
    return;
  }
  *first = {std::min(range.lower, first->lower), std::max(range.upper, (last - 1)->upper)};
  ranges_.erase(first + 1, last);
}

bool Ranges::contains(MessageNumber number) const {
  const auto range = std::ranges::lower_bound(ranges_, number, {}, &Range::upper);
  return range != ranges_.end() && range->lower <= number;
}

std::string Ranges::to_string() const {
  std::string text;
  for (const Range& range : ranges_) {
    if (!text.empty()) text += ',';
    text += std::to_string(range.lower);
    text += '-';
    text += std::to_string(range.upper);
  }
  return text;
}

std::optional<Ranges> Ranges::parse(std::string_view text) {
  if (text.ends_with(',')) return std::nullopt;
  Ranges ranges;
  while (!text.empty()) {
    const std::string_view item = text.substr(0, text.find(','));
    text.remove_prefix(std::min(item.size() + 1, text.size()));
    const std::size_t dash = item.find('-');
    if (dash == std::string_view::npos) return std::nullopt;
    const auto lower = parse_integer<MessageNumber>(item.substr(0, dash));
    const auto upper = parse_integer<MessageNumber>(item.substr(dash + 1));
    if (!lower || !upper || *lower == 0 || *lower > *upper) return std::nullopt;
    ranges.add({*lower, *upper});
  }
  return ranges;
}

}  // namespace rmproxy::rm
