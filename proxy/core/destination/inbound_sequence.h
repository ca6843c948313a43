// A sequence that comes to us: a caller's requests, or a target's replies.
//
// Promise: a message and the number that acknowledges it commit together. However the sequence
//          ends, every message that it acknowledged goes to its lane.
#pragma once

#include <map>
#include <vector>

#include "base/seldom.h"
#include "proxy/core/destination/number_index.h"
#include "proxy/core/source/outbound_sequences.h"

namespace rmproxy::core {

class InboundSequence;

struct InboundNeeds {
  Instant now() const { return runtime.now(); }

  Runtime& runtime;
  Deliveries& deliveries;
  Outbox& outbox;
  Lanes& lanes;
  OutboundSequences& outbound;
};

// All that an inbound sequence may touch.
struct InboundHome : InboundNeeds {
  explicit InboundHome(const InboundNeeds& needs) : InboundNeeds(needs) {}
  virtual ~InboundHome() = default;
  virtual void on_terminated(const InboundSequence& sequence) = 0;
  virtual void remove(const InboundSequence& sequence) = 0;

  std::shared_ptr<PageIns> page_ins = std::make_shared<PageIns>(runtime.scheduler);
};

class InboundSequence final : public Actor, public PairedSequence, public Persistent {
 public:
  InboundSequence(InboundHome& home, store::Inbound record, const store::InboundProgress& progress);

  const store::Inbound& record() const override { return record_; }
  SequenceId id() const { return record_.id; }
  Endpoint& endpoint() const { return endpoint_; }
  const rm::Destination& destination() const override { return destination_; }
  bool replays() const {
    return !record_.offered.empty() && record_.reply_sequence == SequenceId{};
  }
  std::size_t held() const { return held_->size(); }
  const Delivery* first_held() const {
    return held_->empty() ? nullptr : held_->begin()->second.get();
  }
  bool can_hold(rm::MessageNumber number) const;
  Instant last_heard() const { return last_heard_; }

  void hear() { last_heard_ = home_.now(); }
  void pin(bool pinned) override;
  // Gives a target's sequence a lane, for the messages on it that are no replies.
  void deliver_to(const Endpoint& listener);
  void accept(const rm::SequenceHeader& header, Delivery* delivery) override;
  void restore(const DeliveryPtr& delivery);
  void restore(const store::OpenCall& call);
  // The store may have forgotten messages that it acknowledged, which no source sends again, and
  // numbers that it gave to replies.
  void suspect_forgetting();
  // Whether its caller has shown that to be so, by this acknowledgement of replies or an earlier.
  bool has_forgotten_replies(const rm::Acknowledgement& ack);
  void on_replies_forgotten() override;
  void close();
  void terminate() override;
  void terminate_with_offer();

  rm::Acknowledgement acknowledgement() const override;
  // Responds to `exchange`, and acknowledges there or at the sequence's address for that.
  void acknowledge(ExchangeId exchange, const rm::Dialect& dialect, bool at_once);
  // The same for a one-way message. Metro, although it polls, repeats one until the response to it
  // holds the acknowledgement.
  void acknowledge_one_way(ExchangeId exchange, const rm::Dialect& dialect, bool at_once);
  void acknowledge_at_address(bool at_once) override;
  void on_acknowledgement_carried_to(const soap::EndpointReference& to) override;

  // The request with that number, or its reply, for as long as its caller may ask again.
  DeliveryId call(rm::MessageNumber number) const { return calls_.find(number); }
  void forget_call(rm::MessageNumber number) { calls_.erase(number); }
  void keep_for_replay(Delivery& reply);
  // False, with no effect, if it covers a reply that was never sent.
  [[nodiscard]] bool on_replies_acknowledged(const rm::Acknowledgement& ack);
  // The header of RM 1.0's last message on the offered sequence.
  rm::SequenceHeader last_reply();

  void save(std::vector<store::Write>& writes) override;

 private:
  using Numbered = std::map<rm::MessageNumber, DeliveryPtr>;
  enum class ReplyNumbers : std::uint8_t { sure, unchecked, forgotten };

  void advance() override;
  bool holds_early_messages() const;
  bool covers_unsent_reply(const rm::Acknowledgement& ack) const;
  void release_held();
  void end_if_gap_lasts();
  void release_replies(const rm::Ranges& numbers);
  void release_reply(Delivery& reply);
  void read_released_replies();
  void acknowledge_on_response(ExchangeId exchange, const rm::Dialect& dialect);
  void send_acknowledgement();

  // First, where they fit into the last base's padding. There may be 100,000 of these objects.
  ReplyNumbers reply_numbers_ = ReplyNumbers::sure;
  bool may_have_forgotten_ = false;
  bool acknowledgement_in_flight_ = false;
  bool is_reading_ = false;
  bool pinned_ = false;
  bool removed_ = false;

  InboundHome& home_;
  Endpoint& endpoint_;
  store::Inbound record_;
  rm::Destination destination_;
  rm::MessageNumber replies_numbered_;
  rm::MessageNumber last_reply_number_;

  Seldom<Numbered> held_;
  NumberIndex<DeliveryId> calls_;
  // Replies, by their own number.
  Numbered unconfirmed_;
  NumberIndex<rm::MessageNumber> unconfirmed_on_disk_;  // To their number in `calls_`.
  Seldom<std::vector<DeliveryId>> released_on_disk_;    // They have to be read to be settled.

  Instant last_heard_;
  Instant acknowledgement_due_ = never;
  Instant gap_since_ = never;
};

}  // namespace rmproxy::core
