// All inbound sequences, and the limit on their number.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>

#include "proxy/core/destination/inbound_sequence.h"
#include "proxy/core/runtime/callers.h"

namespace rmproxy::core {

class InboundSequences final : public InboundHome {
 public:
  explicit InboundSequences(const InboundNeeds& needs) : InboundHome(needs) {}

  InboundSequence& restore(store::Inbound record, const store::InboundProgress& progress);
  InboundSequence& open(store::Inbound record);
  bool has_room_for(const std::string& caller) const;

  InboundSequence* find(SequenceId id) const;
  InboundSequence* find(const std::string& identifier) const;
  // The one whose caller offered a sequence with that identifier. A place will do for `caller`.
  InboundSequence* find_by_offer(const Endpoint& endpoint, const std::string& caller,
                                 const std::string& offered, ShownContext context = {}) const;
  const std::unordered_map<SequenceId, std::shared_ptr<InboundSequence>>& all() const {
    return sequences_;
  }

  void forget(const Endpoint& endpoint);

 private:
  void on_terminated(const InboundSequence& sequence) override;
  void remove(const InboundSequence& sequence) override;

  std::unordered_map<SequenceId, std::shared_ptr<InboundSequence>> sequences_;
  std::unordered_map<std::string_view, InboundSequence*> by_identifier_;
  std::unordered_multimap<std::size_t, InboundSequence*> by_offer_;  // By hash, which is smaller.
  std::unordered_map<std::string, std::size_t> open_by_caller_;
  std::size_t open_ = 0;
};

}  // namespace rmproxy::core
