// One URL at a target, and how it has been faring. A gateway may have a service behind each path,
// so one that fails holds up no other.
#pragma once

#include <functional>
#include <memory>

#include "proxy/core/egress/concurrency.h"
#include "proxy/core/egress/exposure.h"
#include "proxy/core/egress/probe.h"
#include "proxy/core/egress/target.h"

namespace rmproxy::core {

// One exchange that a service was given.
struct Turn {
  void end(const Answer& answer) const;  // Unless it has no service.

  std::shared_ptr<Service> service;
  const Endpoint* endpoint = nullptr;
  Errand errand = Errand::call;
  Instant began_at{};
  bool is_retry = false;  // It finds out whether a failing service is back.
  bool is_past_limit = false;
  bool was_thought_up = true;  // No probe had found the service absent.
};

class Service final : public Desk {
 public:
  Service(Runtime& runtime, Outbox& outbox, std::shared_ptr<Target> target);
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  ~Service() override;

  // If it is false, `asker` is woken when its turn has come, and must ask again.
  bool has_turn(Actor& asker, Errand errand) { return target_->has_turn(asker, *this, errand); }
  // Only what `is_message` counts toward max_rate.
  Turn begin(const Endpoint& endpoint, Errand errand, bool is_message);
  void end(const Turn& turn, const Answer& answer);

  // After an unclear answer. No queued message goes until `use` has been told.
  void ask_whether_down(Probe::Question question, std::function<void(bool is_down)> use);
  void on_doubt(const Turn& turn) { exposure_.on_doubt(turn.errand == Errand::retry); }
  // Whether it has refused so many in a row that those are made to wait for each other.
  bool refuses_all() const;
  void retry_now();

  Instant turn_at(Errand errand) override;
  // Those who keep failing get few turns, and are ahead of nobody else.
  std::size_t in_line(bool with_retries) const;

  // For people: the earliest that a queued message may go, as far as pauses decide that.
  Instant next_attempt() const;

 private:
  enum class Trouble { none, failing, unreachable };

  bool must_back_off(Errand errand) const;
  Instant end_of_back_off(Errand errand) const;
  Presence presence() const { return probe_ ? probe_->presence() : Presence::up; }
  void on_success(const Turn& turn);
  void on_failure(const Turn& turn, const Answer& answer);
  void set_trouble(Trouble trouble);
  Duration longest_wait(const Turn& turn) const;

  Runtime& runtime_;
  Outbox& outbox_;
  std::shared_ptr<Target> target_;

  Trouble trouble_ = Trouble::none;
  unsigned refusals_ = 0;  // Since the last success, of those that may be the message's fault.
  Instant troubled_at_{};
  bool is_retrying_ = false;
  Instant retrying_since_{};
  Instant away_until_{};  // By Retry-After.

  Concurrency concurrency_;
  Exposure exposure_;
  std::shared_ptr<Probe> probe_;
};

}  // namespace rmproxy::core
