// A queue of deliveries to one receiver. Its head is in memory and the rest on disk.
//
// Promise: in an ordered lane, a delivery is not handed on while an earlier one could still have
//          to be sent again by another way. "Sending" is committed before a plain transmission,
//          so a crash leaves at most one delivery of such a lane in doubt.
#pragma once

#include <map>
#include <set>
#include <string>

#include "base/backoff.h"
#include "proxy/core/deliveries/deliveries.h"
#include "proxy/channel/classification.h"
#include "proxy/core/egress/service.h"
#include "proxy/core/source/trial.h"

namespace rmproxy::core {

class OutboundSequence;

class Lane final : public Actor {
 public:
  Lane(Context& context, store::Lane record, std::int64_t last_position);

  const store::Lane& record() const { return record_; }
  QueueId id() const { return record_.id; }
  Endpoint& endpoint() const { return endpoint_; }
  bool has_waiting() const { return !waiting_.empty() || has_more_on_disk(); }
  bool is_empty() const { return active_.empty() && !has_waiting(); }
  const Delivery* oldest() const;  // Of those in memory.
  Instant next_attempt() const;

  void append(Delivery& delivery);
  // One that was already in this lane when it was read.
  void adopt(const DeliveryPtr& delivery);
  // Back to its place in the queue.
  void requeue(Delivery& delivery);
  // It stays, and an ordered lane waits for the operator.
  void stop_at(Delivery& delivery, State state, std::string cause);
  // For Deliveries::place(), through which a delivery leaves.
  void release(const Delivery& delivery);

  // Counts a refusal that may be the message's fault or the service's. See trial.h.
  enum class Ruling { retry, pass_over, give_up };
  Ruling rule_on(Delivery& delivery, const Judgement& judgement, Duration took);
  void pass_over(Delivery& delivery);
  // Back to its place, to be sent again after a while.
  void step_back(Delivery& delivery);
  bool has_handed_on_after(const Delivery& delivery) const;
  // It may have arrived, ahead of any that were passed over.
  void note_overtaking(const Delivery& delivery);

  void note_waiting_caller();
  void note_denial();
  void keep_cookies(const Delivery& delivery,
                    const Answer& answer);  // The target has refused its caller's credentials.
  void end_sequence();                      // Nothing more will be appended.
  void retry_now();
  void reconfigure();
  // The requests that are next get this refusal of a sequence as their outcome.
  void refuse_requests(const Answer& answer, const std::string& cause);
  void expire(const std::string& cause);  // All that it holds become dead letters.

 private:
  using Queue = std::map<std::int64_t, DeliveryPtr>;  // By position.

  void advance() override;
  bool is_ordered() const;
  bool has_more_on_disk() const { return loaded_to_ < last_position_; }
  bool should_stay_on_disk();
  void load_more();
  void retire_if_idle();
  DeliveryPtr next_up() const;
  bool hand_on(const DeliveryPtr& delivery);
  bool hand_on_reliably(const DeliveryPtr& delivery);
  bool wants_idle_sequence(const Delivery& delivery) const;
  bool hand_to_idle_sequence(const DeliveryPtr& delivery);
  OutboundSequence* ending_predecessor(const Delivery& delivery) const;
  bool hand_to_sequence(const DeliveryPtr& delivery, OutboundSequence& sequence);
  void activate(const DeliveryPtr& delivery);

  Service* service() const;  // Null for a response queue.
  Errand errand_for(const Delivery& delivery) const;
  bool send_plain(const DeliveryPtr& delivery);
  void note_answer(Delivery& delivery, const Judgement& judgement, const Answer& answer);
  void on_plain_answer(Delivery& delivery, Answer&& answer, const Turn& turn);
  void on_refusal(Delivery& delivery, const Judgement& judgement, Duration took);
  void probe(const Delivery& like, std::function<void(bool is_down)> use = {});
  void on_unclear_answer(Delivery& delivery, const Judgement& judgement, const Turn& turn);
  void on_probed(Delivery& delivery, const Judgement& judgement, bool is_down, const Turn& turn);
  void on_doubt(Delivery& delivery, const std::string& cause, const Turn& turn);
  void retry_later(Delivery& delivery, const std::string& cause);
  void back_off(const Judgement& judgement);

  bool holds_back(QueueId later) const;
  bool is_behind_earlier_credentials();
  void release_followers();
  Lane* next_behind(const std::vector<std::int64_t>& ended_at) const;

  bool has_witness_for(const Delivery& refused) const;
  const Delivery* first_refused() const;
  Instant next_trial_at() const;
  bool is_refused_with_all() const;
  bool sets_doubts_aside() const;
  void mark_suspects();
  void advance_trial();
  void convict();
  void acquit();

  Context& context_;
  Endpoint& endpoint_;
  store::Lane record_;

  Queue waiting_;
  Queue active_;  // Handed on, or stopped at.
  std::int64_t loaded_to_ = 0;
  std::int64_t last_position_;
  bool loading_ = false;
  bool retired_ = false;
  bool has_waiting_caller_ = false;  // A plain one, for a call that may be on disk.
  bool waits_for_sequence_ = false;
  bool has_sent_one_way_ = false;
  bool has_failed_ = false;  // In its last exchange that was answered.
  bool is_denied_ = false;
  bool has_gone_first_ = false;  // It no longer waits for a lane of earlier credentials.
  Instant last_used_;

  SequenceId last_sequence_{};
  Backoff backoff_;
  Instant retry_at_{};
  std::shared_ptr<Service> callback_service_;
  std::set<QueueId> followers_;  // Lanes of later credentials, which wait for this one.
  std::unique_ptr<Trial> trial_;
  TrialSchedule trials_;
  std::unique_ptr<const std::string> expired_because_;
};

}  // namespace rmproxy::core
