// All outbound sequences, and which of them a delivery goes on.
#pragma once

#include <memory>
#include <string>
#include <unordered_map>

#include "proxy/core/source/outbound_sequence.h"

namespace rmproxy::core {

class OutboundSequences final : public OutboundHome {
 public:
  explicit OutboundSequences(OutboundNeeds needs) : OutboundHome(std::move(needs)) {}

  OutboundSequence& restore(store::Outbound record, const store::OutboundProgress& progress);
  OutboundSequence& open_offered(store::Outbound record);
  // The sequence that takes this delivery's like, if there is one.
  OutboundSequence* current_for(const Delivery& delivery) const;
  // The one that last did, even if it is ending.
  OutboundSequence* latest_for(const Delivery& delivery) const;
  OutboundSequence& open_for(const Delivery& delivery);
  // That one and the spares, which are for calls, as far as they are open.
  std::vector<OutboundSequence*> pool_for(const Delivery& delivery) const;
  OutboundSequence& open_spare_for(const Delivery& delivery);
  // The session that it was meant for, if that is over and its caller is to be told.
  OutboundSequence* lost_session_for(const Delivery& delivery) const;

  OutboundSequence* find(SequenceId id) const;
  // `caller` is empty for a sequence that the target made. One that was offered under a security
  // context is found only with that.
  OutboundSequence* find(const Endpoint& endpoint, const std::string& caller,
                         const std::string& identifier, const std::string& context = {}) const;
  OutboundSequence* find_paired_with(SequenceId inbound) const;
  OutboundSequence* find_asking(const std::string& message_id) const;
  const std::unordered_map<SequenceId, std::shared_ptr<OutboundSequence>>& all() const {
    return sequences_;
  }

  void forget(const Endpoint& endpoint);

 private:
  using Index = std::unordered_map<std::string, OutboundSequence*>;

  OutboundSequence* first_beside(const OutboundSequence& spare) const override;
  void on_asked(OutboundSequence& sequence, const std::string& previous_message_id,
                const std::string& message_id) override;
  void on_created(OutboundSequence& sequence, const std::string& message_id) override;
  void remove(const OutboundSequence& sequence, const std::string& message_id) override;

  OutboundSequence& open(const Delivery& delivery, std::string scope);
  void enter_in_scope(OutboundSequence& sequence);

  std::unordered_map<SequenceId, std::shared_ptr<OutboundSequence>> sequences_;
  Index by_scope_;
  std::unordered_map<std::string, std::vector<OutboundSequence*>> spares_;  // Oldest first.
  std::unordered_map<SequenceId, OutboundSequence*> by_paired_;
  Index by_identifier_;
  Index asking_;  // By the MessageID of their CreateSequence.
};

}  // namespace rmproxy::core
