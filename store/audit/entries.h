// The audit trail's entries, as a block holds them.
//
// An entry is a run of values, of which the first is its event. A value is a byte that names its
// field, and then either a number, as the difference from that field's last, or a text, which is
// left out if it is that field's last. So every text of a block stands in it whole at least once.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "store/records.h"

namespace rmproxy::store::audit {

// The numbers of both are stored.
enum class Event { accepted = 1, outcome = 2, action = 3 };
enum class Field : unsigned char {
  event = 0,
  time = 1,
  message = 2,
  original = 3,  // Of a subscriber's copy: the message that was published.
  resent_from = 4,
  kind = 5,
  state = 6,
  size = 7,
  number = 8,  // On its sequence.
  attempts = 9,
  redeliveries = 10,
  status = 11,
  endpoint = 12,
  caller = 13,
  address = 14,
  caller_message_id = 15,
  key = 16,
  sequence = 17,
  action = 18,
  traceparent = 19,
  property = 20,  // NAME=VALUE, once for each.
  body_digest = 21,
  attachment_digest = 22,  // Once for each.
  message_secret = 23,     // What makes the MessageID out of the id.
  url = 24,
  cause = 25,
  operator_name = 26,
  deed = 27,
};
inline constexpr std::size_t field_count = 28;

// A longer text is cut, so that no caller can fill the trail with a few messages.
inline constexpr std::size_t max_text_size = 1024;

// A block that is being written. Zero and the empty text are left out.
class Draft {
 public:
  bool is_empty() const { return size_ == 0; }

  Draft& begin(Event event, Instant time);
  // For the fields by which a search finds a message's entries.
  Draft& id(Field field, DeliveryId id);
  Draft& text(Field field, std::string_view text);
  template <typename Number>
  Draft& number(Field field, Number number) {
    if (number != Number{}) add_number(field, static_cast<std::int64_t>(number));
    return *this;
  }

  AuditBlock take(AuditBlockId id);

 private:
  struct Last {
    std::int64_t number = 0;
    std::uint32_t text_offset = 0;
    std::uint32_t text_size = 0;
  };

  void add_number(Field field, std::int64_t number);
  char* room_for(std::size_t size);

  std::string room_;
  std::size_t size_ = 0;
  Instant begun_at_{};
  DeliveryId lowest_{};
  DeliveryId highest_{};
  std::array<Last, field_count> last_{};
};

// Its texts lie in the block that it was read from.
struct Entry {
  struct Value {
    Field field{};
    std::int64_t number = 0;
    std::string_view text;
  };

  // Zero, or empty, if it has none.
  template <typename Number = std::int64_t>
  Number number(Field field) const {
    return static_cast<Number>(find(field).number);
  }
  std::string_view text(Field field) const { return find(field).text; }
  std::vector<std::string_view> texts(Field field) const;
  Event event() const { return number<Event>(Field::event); }
  Instant time() const { return Instant(Duration(number(Field::time))); }
  Value find(Field field) const;

  std::vector<Value> values;
};

// In the order that they were written, and as far as they can be read.
void for_each_entry(std::string_view entries, const std::function<void(const Entry&)>& use);

}  // namespace rmproxy::store::audit
