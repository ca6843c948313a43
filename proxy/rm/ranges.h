// A set of message numbers, as ascending ranges that neither touch nor overlap.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rmproxy::rm {

using MessageNumber = std::uint64_t;  // From 1; 0 means none.
inline constexpr MessageNumber max_message_number = std::numeric_limits<std::int64_t>::max();

struct Range {
  MessageNumber lower = 0;
  MessageNumber upper = 0;
  bool operator==(const Range&) const = default;
};

class Ranges {
 public:
  void add(Range range);
  void add(MessageNumber number) { add({number, number}); }

  bool contains(MessageNumber number) const;
  bool empty() const { return ranges_.empty(); }
  MessageNumber highest() const { return empty() ? 0 : ranges_.back().upper; }
  // The n for which 1 to n are all here and n + 1 is not.
  MessageNumber contiguous() const {
    return empty() || ranges_.front().lower != 1 ? 0 : ranges_.front().upper;
  }
  const std::vector<Range>& list() const { return ranges_; }
  bool operator==(const Ranges&) const = default;

  std::string to_string() const;  // Such as "1-4,7-7".
  static std::optional<Ranges> parse(std::string_view text);

 private:
  std::vector<Range> ranges_;
};

}  // namespace rmproxy::rm
