// A queue of deliveries to one receiver. Its head is in memory and the rest on disk.
//
// Promise: in an ordered lane, a delivery is not handed on while an earlier one could still have
//          to be sent again by another way.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/backoff.h"
#include "proxy/core/egress/targets.h"
#include "proxy/core/source/lane_order.h"
#include "proxy/core/source/settlement.h"
#include "proxy/core/source/trial.h"

namespace rmproxy::core {

class Lane;

// What is at the end of a lane.
class Receiver {
 public:
  virtual ~Receiver() = default;
  // Activates or settles the lane's next delivery. False if the lane has to wait to be woken.
  virtual bool take(Lane& lane, const DeliveryPtr& delivery) = 0;
};

// All that a lane may touch.
struct LaneHome {
  Instant now() const { return runtime.now(); }

  Runtime& runtime;
  Deliveries& deliveries;
  Targets& targets;
  Settlement& settlement;
  LaneOrder& order;
  std::function<Lane*(QueueId)> find;
  std::function<Receiver&(const Lane&, const Delivery&)> receiver_for;
  std::function<void(const Lane&)> on_retired;
};

class Lane final : public Actor, public Queue {
 public:
  using ByPosition = std::map<std::int64_t, DeliveryPtr>;

  Lane(const LaneHome& home, store::Lane record, std::int64_t last_position);

  const store::Lane& record() const { return record_; }
  QueueId id() const { return record_.id; }
  Endpoint& endpoint() const { return endpoint_; }
  Service* service() const;  // Null for a response queue.
  bool is_ordered() const;
  bool has_waiting() const { return !waiting_.empty() || has_more_on_disk(); }
  bool is_empty() const { return active_.empty() && !has_waiting(); }
  const ByPosition& waiting() const { return waiting_; }  // In memory.
  const ByPosition& active() const { return active_; }    // Handed on, or stopped at.
  const Delivery* oldest() const;                         // Of those in memory.
  Instant next_attempt() const;

  void append(Delivery& delivery);
  // One that was already in this lane when it was read.
  void adopt(const DeliveryPtr& delivery);
  void activate(const DeliveryPtr& delivery);
  void requeue(Delivery& delivery) override;
  void stop_at(Delivery& delivery, State state, std::string cause) override;
  // For Deliveries::place(), through which a delivery leaves.
  void release(const Delivery& delivery);

  // Its pace, in lane_pace.cpp.
  bool may_send_another() const;
  bool is_backing_off() const { return home_.now() < retry_at_; }
  Errand errand_for(const Delivery& delivery) const;
  void note_answer(Delivery& delivery, const Answer& answer);
  void on_refusal(Delivery& delivery, const Answer& answer);
  void back_off(const Outcome& outcome);
  void pause();
  void keep_cookies(const Delivery& delivery, const Answer& answer);

  // Its trials, in lane_trial.cpp. The first counts a refusal that may be the message's fault.
  enum class Ruling { retry, pass_over, give_up };
  Ruling rule_on(Delivery& delivery, const Answer& answer);
  void pass_over(Delivery& delivery);
  bool has_handed_on_after(const Delivery& delivery) const;
  void note_overtaking(const Delivery& delivery) override;
  void mark_suspects();
  void acquit();

  void note_waiting_caller();
  void note_waiting_for_sequence();
  void note_denial();   // The target has refused its caller's credentials.
  void end_sequence();  // Nothing more will be appended.
  void retry_now();
  void reconfigure();
  // The requests that are next get this refusal of a sequence as their outcome.
  void refuse_requests(const Answer& answer, const std::string& cause);
  void expire(const std::string& cause);  // All that it holds become dead letters.

  // Kept for the reliable receiver.
  SequenceId last_sequence{};
  bool has_sent_one_way = false;

 private:
  void advance() override;
  bool has_more_on_disk() const { return loaded_to_ < last_position_; }
  bool should_stay_on_disk();
  void load_more();
  void expire_overdue();
  void retire_if_idle();
  DeliveryPtr next_up() const;
  bool hand_on(const DeliveryPtr& delivery);
  void resume_pace();

  bool holds_back(QueueId later) const;
  bool is_behind_earlier_credentials();
  void release_followers();
  Lane* next_behind(const std::vector<std::int64_t>& ended_at) const;

  bool has_witness_for(const Delivery& refused) const;
  const Delivery* first_refused() const;
  Instant next_trial_at() const;
  bool is_refused_with_all() const;
  void advance_trial();
  void convict();

  bool loading_ = false;
  bool retired_ = false;
  bool has_waiting_caller_ = false;  // A plain one, for a call that may be on disk.
  bool waits_for_sequence_ = false;
  bool has_failed_ = false;  // In its last exchange that was answered.
  bool is_denied_ = false;
  bool has_gone_first_ = false;  // It no longer waits for a lane of earlier credentials.

  const LaneHome& home_;
  Endpoint& endpoint_;
  store::Lane record_;
  ByPosition waiting_;
  ByPosition active_;
  std::int64_t loaded_to_ = 0;
  std::int64_t last_position_;
  Instant last_used_;

  Backoff backoff_;
  Instant retry_at_{};
  std::shared_ptr<Service> callback_service_;
  std::vector<QueueId> followers_;  // Lanes of later credentials that wait for this one; ascending.
  std::unique_ptr<Trial> trial_;
  TrialSchedule trials_;
  std::unique_ptr<const std::string> expired_because_;
};

}  // namespace rmproxy::core
