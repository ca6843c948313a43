#include "proxy/rm/partner_buffer.h"

#include <algorithm>

namespace rmproxy::rm {
namespace {

constexpr std::uint32_t usual_size = 8;  // WCF's default.
// A buffer that stays at the emptiest that it has been for this long is taken to be empty.
constexpr Duration time_to_dispatch{60'000};

std::uint64_t count_in(const Ranges& ranges) {
  std::uint64_t count = 0;
  for (const Range& range : ranges.list()) count += range.upper - range.lower + 1;
  return count;
}

}  // namespace

PartnerBuffer::PartnerBuffer(std::uint32_t known_size) {
  if (known_size > 0) at_most_ = *(at_least_ = known_size);
}

bool PartnerBuffer::is_usual() const { return *at_least_ <= usual_size && usual_size <= at_most_; }

std::uint64_t PartnerBuffer::size() const { return is_usual() ? usual_size : at_most_; }

bool PartnerBuffer::on_report(const Acknowledgement& ack, Instant now) {
  // Some partners report only when they have no room.
  if (!ack.buffer_remaining) return advance_to(ack.ranges.contiguous());
  const std::uint32_t room = *ack.buffer_remaining;
  if (room != at_least_) at_its_emptiest_since_ = never;
  at_least_ = std::max(room, at_least_.value_or(0));
  if (!is_watched()) return false;

  const std::uint64_t acknowledged = count_in(ack.ranges);
  at_most_ = std::max<std::uint64_t>(*at_least_, std::min(at_most_, room + acknowledged));
  if (room == at_least_) at_its_emptiest_since_ = std::min(at_its_emptiest_since_, now);
  if (at_its_emptiest_since_ <= now - time_to_dispatch) {
    at_most_ = *at_least_;
  }

  // What is held past a gap takes room too, until the sequence is closed.
  const MessageNumber in_order = ack.ranges.contiguous();
  const std::uint64_t held = ack.final ? 0 : acknowledged - in_order;
  const std::uint64_t queued = size() - room - std::min(size() - room, held);
  return advance_to(in_order - std::min(in_order, queued));
}

bool PartnerBuffer::advance_to(MessageNumber left) {
  if (left <= left_through_) return false;
  left_through_ = left;
  return true;
}

}  // namespace rmproxy::rm
