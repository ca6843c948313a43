// A sequence that we send on: to a target, or to a caller that offered it for its replies.
// rm::Source decides what to send when; this turns its steps into messages and its verdicts into
// settlements.
//
// Promise: a message's number is committed before its first transmission.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "proxy/core/source/lanes.h"
#include "proxy/core/source/sequence_creation.h"
#include "proxy/rm/source.h"

namespace rmproxy::core {

class OutboundSequence;

struct OutboundNeeds {
  Instant now() const { return runtime.now(); }

  Runtime& runtime;
  Deliveries& deliveries;
  Outbox& outbox;
  Targets& targets;
  Polls& polls;
  Settlement& settlement;
  Lanes& lanes;
  Pairing inbound;
};

// All that an outbound sequence may touch.
struct OutboundHome : OutboundNeeds {
  explicit OutboundHome(OutboundNeeds needs) : OutboundNeeds(std::move(needs)) {}
  virtual ~OutboundHome() = default;
  virtual OutboundSequence* first_beside(const OutboundSequence& spare) const = 0;
  virtual void on_asked(OutboundSequence& sequence, const std::string& previous_message_id,
                        const std::string& message_id) = 0;
  virtual void on_created(OutboundSequence& sequence, const std::string& message_id) = 0;
  virtual void remove(const OutboundSequence& sequence, const std::string& message_id) = 0;
};

// How a message leaves its sequence, other than by that sequence's verdict.
enum class Ending { arrived, refused, taken_back };

class OutboundSequence final : public Actor, public Persistent, public Carrier {
 public:
  // One that exists at the partner.
  OutboundSequence(OutboundHome& home, store::Outbound record,
                   const store::OutboundProgress& progress);
  // One that has yet to be created there.
  OutboundSequence(OutboundHome& home, store::Outbound record, const rm::Proposal& proposal);

  const store::Outbound& record() const { return record_; }
  SequenceId id() const { return record_.id; }
  Endpoint& endpoint() const { return endpoint_; }
  const rm::Source* source() const { return source_ ? &*source_ : nullptr; }
  std::size_t unsettled() const { return numbered_.size(); }
  bool takes_replies() const {
    return !ended_ && (!source_ || source_->phase() == rm::Source::Phase::open);
  }
  bool is_open() const { return takes_replies() && !record_.is_spent; }
  bool can_take(Kind kind = Kind::request) const {
    return source_ && (!record_.is_spent || kind == Kind::reply) && source_->can_take();
  }
  std::size_t open_calls() const;
  void wake_on_change(QueueId lane) { waiting_lanes_.insert(lane); }
  // Also asks the partner for room.
  void wake_when_ready(QueueId lane);
  void take(const DeliveryPtr& delivery);
  void restore(const DeliveryPtr& delivery);
  void check_numbering();
  bool may_have_arrived(const Delivery& delivery) const override;
  void on_concluded(const Delivery& delivery, State state) override;
  void release(const Delivery& delivery, Ending ending);

  // Where the target keeps state for a sequence, one that is over stays until its caller is told.
  bool is_session() const { return endpoint_.settings().keeps_session && !is_offered(); }
  bool is_lost_to(const Delivery& delivery) const;
  bool owes_call_a_notice() const;
  std::string tell_of_loss(const Delivery& delivery);  // The cause.
  void end_session();                                  // In good order, and with nobody to tell.
  void note_use() { last_request_ = home_.now(); }

  // It stays open while replies that will travel on it, or on its offered partner, are awaited.
  void expect_request();
  void forget_request();

  // For what comes in a message of its own rather than on an HTTP response.
  void on_creation_answer(const Answer& answer);
  [[nodiscard]] bool on_acknowledgement(const rm::Acknowledgement& ack);
  void on_reply(const soap::Message& reply) override;
  void on_confirmed(rm::Source::Step::Kind kind, bool had_acknowledgement);
  // `cause` is the message that it answers, if that is known.
  void on_fault(rm::FaultKind kind, const std::string& reason, const Delivery* cause = nullptr);

  void retry_now();
  void resend_reply_to(rm::MessageNumber request);
  void close();                     // When its messages are through.
  void terminate();                 // Once the partner has said what it has.
  void terminate_by(Instant time);  // Then whether it has or not.
  void reconfigure();

  void save(std::vector<store::Write>& writes) override;

 private:
  using Step = rm::Source::Step;

  void advance() override;
  bool is_offered() const { return !record_.address.empty(); }
  bool is_polled() const;
  bool awaits_reply(const Delivery& delivery) const;
  rm::Source::Options options() const;
  void start(const store::OutboundProgress& progress);
  void advance_creation();
  void wake_lanes();
  void expire_overdue();
  void decide_lifetime();
  void tend_spare();
  void heed_check();
  void cut_off_if_due();
  bool is_lost() const { return has_served_ && !record_.is_spent && !takes_replies(); }
  void raise(bool& flag_of_record);
  Instant remembered_until() const;
  Service* service() const;  // Null for a response queue.
  bool has_turn(Errand errand);
  Turn begin_turn(Errand errand, bool is_message);
  void transmit(const Step& step, Errand errand);
  Lane* callers_lane(const Delivery& delivery) const;  // If its caller has a sequence of its own.
  Outgoing compose(const Step& step);
  void add_paired_acknowledgement(Outgoing& outgoing, const Step& step) const;
  void on_answer(const Step& step, Answer&& answer);
  bool read_content(const rm::Content& content);
  void note_numbered_reply(const rm::Content& content);
  void on_reply_to_another(const Step& step, Answer&& reply);
  void on_message_answer(const Step& step, Answer&& answer, bool had_acknowledgement);
  void note_setback(Delivery& delivery, const Outcome& outcome);
  void note_taken(Delivery& delivery, Duration took);
  bool take_off_refused(Delivery& delivery, const Answer& answer);
  void on_failure(const Step& step, const Answer& answer);
  bool expects_reply(const std::string& action) const;
  void apply(const rm::Source::Verdict& verdict);
  DeliveryPtr take_out(rm::MessageNumber number);
  void slow_down_new_sequences();
  void store_record();
  void end();

  OutboundHome& home_;
  Endpoint& endpoint_;
  store::Outbound record_;
  std::unique_ptr<SequenceCreation> creation_;
  std::optional<rm::Source> source_;
  rm::Source::Progress saved_;

  std::map<rm::MessageNumber, DeliveryPtr> numbered_;
  std::set<QueueId> waiting_lanes_;
  std::set<std::string> unanswered_actions_;  // Of requests that were seen to have no reply.
  std::shared_ptr<Service> callback_service_;
  unsigned open_exchanges_ = 0;
  std::uint64_t requests_ = 0;
  Instant last_request_;
  Instant cut_off_at_ = never;
  const char* why_it_ended_ = "the sequence ended before the partner acknowledged it";
  bool has_changed_credentials_ = false;
  bool has_served_ = false;
  bool ended_ = false;
};

}  // namespace rmproxy::core
