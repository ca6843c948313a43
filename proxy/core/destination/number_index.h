// A map from message numbers to ids or other numbers, at 16 bytes an entry. Zero means none.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "proxy/rm/ranges.h"

namespace rmproxy::core {

template <typename Value>
class NumberIndex {
 public:
  struct Entry {
    rm::MessageNumber number = 0;
    Value value{};
  };

  std::size_t size() const { return size_; }
  // Ascending. Any but the first may be erased, and then has no value.
  std::span<const Entry> entries() const { return std::span(entries_).subspan(first_); }

  Value find(rm::MessageNumber number) const {
    const std::size_t at = place_of(number);
    return is_at(at, number) ? entries_[at].value : Value{};
  }

  void set(rm::MessageNumber number, Value value) {
    const std::size_t at = place_of(number);
    if (!is_at(at, number)) {
      // Doubling would waste too much, as there may be one of these for every sequence.
      if (entries_.size() == entries_.capacity()) entries_.reserve(entries_.size() * 9 / 8 + 2);
      entries_.insert(entries_.begin() + static_cast<std::ptrdiff_t>(at), {.number = number});
    }
    if (entries_[at].value == Value{}) ++size_;
    entries_[at].value = value;
    first_ = std::min(first_, static_cast<std::uint32_t>(at));
  }

  void erase(rm::MessageNumber number) {
    if (find(number) == Value{}) return;
    entries_[place_of(number)].value = {};
    if (--size_ < entries_.size() / 2 || size_ == 0) {
      std::erase_if(entries_, [](const Entry& entry) { return entry.value == Value{}; });
      entries_ = std::vector(entries_);
      first_ = 0;
    }
    while (size_ > 0 && entries_[first_].value == Value{}) ++first_;
  }

 private:
  std::size_t place_of(rm::MessageNumber number) const {
    return static_cast<std::size_t>(std::ranges::lower_bound(entries_, number, {}, &Entry::number) -
                                    entries_.begin());
  }
  bool is_at(std::size_t at, rm::MessageNumber number) const {
    return at < entries_.size() && entries_[at].number == number;
  }

  std::vector<Entry> entries_;
  std::uint32_t first_ = 0;
  std::uint32_t size_ = 0;
};

}  // namespace rmproxy::core
