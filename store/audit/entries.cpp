#include "store/audit/entries.h"

#include <algorithm>
#include <utility>

namespace rmproxy::store::audit {
namespace {

// The bits of the byte that starts a value.
constexpr unsigned field_bits = 0x3F;
constexpr unsigned text_bit = 0x40;
constexpr unsigned repeat_bit = 0x80;

constexpr std::size_t max_value_head = 11;  // That byte, and a varint.
constexpr std::size_t room_worth_keeping = 64 << 10;

char* put_varint(char* end, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7) *end++ = static_cast<char>(number | 0x80);
  *end++ = static_cast<char>(number);
  return end;
}

std::uint64_t take_varint(std::string_view& rest) {
  std::uint64_t number = 0;
  for (unsigned shift = 0; shift < 64 && !rest.empty(); shift += 7) {
    const auto byte = static_cast<unsigned char>(rest.front());
    rest.remove_prefix(1);
    number |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) break;
  }
  return number;
}

// The sign goes to the lowest bit, so that a small step either way takes one byte.
std::uint64_t step_between(std::int64_t from, std::int64_t to) {
  const std::uint64_t step = static_cast<std::uint64_t>(to) - static_cast<std::uint64_t>(from);
  return step << 1 ^ (0 - (step >> 63));
}

std::int64_t after_step(std::int64_t from, std::uint64_t step) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(from) +
                                   (step >> 1 ^ (0 - (step & 1))));
}

}  // namespace

char* Draft::room_for(std::size_t size) {
  if (size_ + size > room_.size()) room_.resize(2 * (size_ + size));
  return &room_[size_];
}

Draft& Draft::begin(Event event, Instant time) {
  if (is_empty()) begun_at_ = time;
  return number(Field::event, event).number(Field::time, time.time_since_epoch().count());
}

Draft& Draft::id(Field field, DeliveryId id) {
  if (id == DeliveryId{}) return *this;
  lowest_ = lowest_ == DeliveryId{} ? id : std::min(lowest_, id);
  highest_ = std::max(highest_, id);
  return number(field, id);
}

void Draft::add_number(Field field, std::int64_t number) {
  const std::int64_t last = std::exchange(last_[static_cast<std::size_t>(field)].number, number);
  char* end = room_for(max_value_head);
  *end++ = static_cast<char>(field);
  size_ = static_cast<std::size_t>(put_varint(end, step_between(last, number)) - room_.data());
}

Draft& Draft::text(Field field, std::string_view text) {
  if (text.empty()) return *this;
  text = text.substr(0, max_text_size);
  Last& last = last_[static_cast<std::size_t>(field)];
  char* end = room_for(max_value_head + text.size());
  const bool is_repeat = text == std::string_view(&room_[last.text_offset], last.text_size);
  *end++ =
      static_cast<char>(static_cast<unsigned>(field) | text_bit | (is_repeat ? repeat_bit : 0));
  if (!is_repeat) {
    end = put_varint(end, text.size());
    last.text_offset = static_cast<std::uint32_t>(end - room_.data());
    last.text_size = static_cast<std::uint32_t>(text.size());
    end += text.copy(end, text.size());
  }
  size_ = static_cast<std::size_t>(end - room_.data());
  return *this;
}

AuditBlock Draft::take(AuditBlockId id) {
  AuditBlock block{id, begun_at_, std::exchange(lowest_, {}), std::exchange(highest_, {}),
                   room_.substr(0, std::exchange(size_, 0))};
  last_ = {};
  if (room_.size() > room_worth_keeping) std::string().swap(room_);
  return block;
}

Entry::Value Entry::find(Field field) const {
  const auto found = std::ranges::find(values, field, &Value::field);
  return found == values.end() ? Value{} : *found;
}

std::vector<std::string_view> Entry::texts(Field field) const {
  std::vector<std::string_view> all;
  for (const Value& value : values) {
    if (value.field == field) all.push_back(value.text);
  }
  return all;
}

void for_each_entry(std::string_view entries, const std::function<void(const Entry&)>& use) {
  std::array<Entry::Value, field_bits + 1> last{};
  Entry entry;
  while (!entries.empty()) {
    const auto tag = static_cast<unsigned char>(entries.front());
    entries.remove_prefix(1);
    Entry::Value& value = last[tag & field_bits];
    value.field = static_cast<Field>(tag & field_bits);
    if ((tag & text_bit) == 0) {
      value.number = after_step(value.number, take_varint(entries));
    } else if ((tag & repeat_bit) == 0) {
      const std::uint64_t size = take_varint(entries);
      value.text = entries.substr(0, size);
      entries.remove_prefix(value.text.size());
    }
    if (value.field == Field::event && !entry.values.empty()) {
      use(entry);
      entry.values.clear();
    }
    entry.values.push_back(value);
  }
  if (!entry.values.empty()) use(entry);
}

}  // namespace rmproxy::store::audit
