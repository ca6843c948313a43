// The receiving end of one sequence: which numbers it has, and which it may still take.
#pragma once

#include <utility>

#include "proxy/rm/ranges.h"
#include "proxy/rm/wire.h"

namespace rmproxy::rm {

class Destination {
 public:
  enum class Phase { open = 0, closed = 1, terminated = 2 };  // The numbers are stored.
  enum class Admission { fresh, duplicate, closed, past_last, rollover };

  Destination() = default;
  Destination(Phase phase, Ranges received, MessageNumber last)
      : phase_(phase), received_(std::move(received)), last_(last) {}

  Admission admit(const SequenceHeader& header) const {
    if (received_.contains(header.number)) return Admission::duplicate;
    if (phase_ != Phase::open) return Admission::closed;
    if (last_ != 0 && header.number > last_) return Admission::past_last;
    if (header.last && header.number < received_.highest()) return Admission::past_last;
    if (header.number >= max_message_number) return Admission::rollover;
    return Admission::fresh;
  }

  void record(const SequenceHeader& header) {
    received_.add(header.number);
    if (header.last) last_ = header.number;
  }

  void close() { phase_ = std::max(phase_, Phase::closed); }
  void terminate() { phase_ = Phase::terminated; }

  bool is_early(MessageNumber number) const { return number > received_.contiguous() + 1; }
  bool fills_gap(MessageNumber number) const {
    return !is_early(number) && number < received_.highest();
  }
  // Whether nothing more can come.
  bool is_complete() const {
    return phase_ != Phase::open || (last_ != 0 && received_.contiguous() >= last_);
  }

  Phase phase() const { return phase_; }
  const Ranges& received() const { return received_; }
  MessageNumber last() const { return last_; }

 private:
  Phase phase_ = Phase::open;
  Ranges received_;
  MessageNumber last_ = 0;  // The number that carried RM 1.0's LastMessage flag.
};

}  // namespace rmproxy::rm
