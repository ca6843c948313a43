// What a partner's BufferRemaining says of the messages that it has acknowledged.
//
// WCF acknowledges a one-way message when it is queued, and throws the queue away if the session
// faults. It reports the room that is left, but never the size, which has to be worked out.
#pragma once

#include <cstdint>
#include <optional>

#include "base/time.h"
#include "proxy/rm/wire.h"

namespace rmproxy::rm {

// WCF takes no larger report. It is what we report ourselves, who keep all that we acknowledge.
inline constexpr std::uint32_t largest_buffer = 4096;

class PartnerBuffer {
 public:
  explicit PartnerBuffer(std::uint32_t known_size = 0);

  // Returns whether more messages have left.
  bool on_report(const Acknowledgement& ack, Instant now);

  bool advance_to(MessageNumber left);  // Likewise, where it is known in some other way.

  bool is_watched() const { return at_least_ && *at_least_ < largest_buffer; }
  bool has_left(MessageNumber number) const { return !is_watched() || number <= left_through_; }
  // More messages would keep it from ever being seen empty.
  bool is_being_measured() const { return is_watched() && size() > *at_least_ && !is_usual(); }
  std::uint32_t known_size() const { return is_watched() && size() == *at_least_ ? *at_least_ : 0; }

 private:
  bool is_usual() const;
  std::uint64_t size() const;

  std::optional<std::uint32_t> at_least_;
  std::uint64_t at_most_ = largest_buffer;
  Instant at_its_emptiest_since_ = never;
  MessageNumber left_through_ = 0;
};

}  // namespace rmproxy::rm
