// All inbound sequences, and the limit on their number.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>

#include "proxy/core/runtime/callers.h"
#include "proxy/core/destination/inbound_sequence.h"
#include "proxy/core/runtime/page_ins.h"

namespace rmproxy::core {

class InboundSequences {
 public:
  explicit InboundSequences(Context& context)
      : context_(context), page_ins_(std::make_shared<PageIns>(context.scheduler)) {}

  InboundSequence& restore(store::Inbound record, const store::InboundProgress& progress);
  InboundSequence& open(store::Inbound record);
  bool has_room_for(const std::string& caller) const;

  InboundSequence* find(SequenceId id) const;
  InboundSequence* find(const std::string& identifier) const;
  // The one whose caller offered a sequence with that identifier. A place will do for `caller`.
  InboundSequence* find_by_offer(const Endpoint& endpoint, const std::string& caller,
                                 const std::string& offered) const;
  const std::unordered_map<SequenceId, std::shared_ptr<InboundSequence>>& all() const {
    return sequences_;
  }

  PageIns& page_ins() { return *page_ins_; }
  void on_terminated(const InboundSequence& sequence);
  void remove(const InboundSequence& sequence);
  void forget(const Endpoint& endpoint);

 private:
  Context& context_;
  std::shared_ptr<PageIns> page_ins_;
  std::unordered_map<SequenceId, std::shared_ptr<InboundSequence>> sequences_;
  std::unordered_map<std::string_view, InboundSequence*> by_identifier_;
  std::unordered_multimap<std::size_t, InboundSequence*> by_offer_;  // By hash, which is smaller.
  std::unordered_map<std::string, std::size_t> open_by_caller_;
  std::size_t open_ = 0;
};

// Identifiers that a partner chose are unique only for that partner.
inline std::string scoped(const std::string& endpoint, const std::string& caller,
                          const std::string& identifier) {
  std::string key;
  append(key, endpoint, "\n", identity_of(caller), "\n", identifier);
  return key;
}

}  // namespace rmproxy::core
