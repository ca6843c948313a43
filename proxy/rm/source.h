// The sending end of one sequence, from its creation to its end: what to send when, and what
// became of each message.
//
// Tell it what happened, then call next() until it has no step, take its verdicts, and come back
// at deadline(). Report each step once with on_sent() and once with what came of it.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "base/backoff.h"
#include "base/time.h"
#include "proxy/rm/partner_buffer.h"
#include "proxy/rm/wire.h"

namespace rmproxy::rm {

// What a partner does with a sequence that ends with a gap. The numbers are stored.
enum class AfterGap { unstated = 0, keeps = 1, discards_the_rest = 2, discards_all = 3 };

class Source {
 public:
  struct Options {
    Version version = Version::v1_1;
    Duration acknowledgement_interval{10'000};
    Duration base_retransmission_interval{20'000};
    Duration inactivity_timeout{240'000};
    bool exponential_backoff = false;
    std::size_t window = 64;
    bool acks_on_response = true;  // AcksTo is anonymous.
    bool watches_buffer = true;    // A message is through only once it has left the partner's.
    bool answers_after_dispatch =
        false;                // Replies come on responses, so those wait for the service.
    bool is_offered = false;  // No other sequence can take its place.
    AfterGap after_gap = AfterGap::unstated;
    Instant retire_at = never;  // Some time before the sequence expires.
  };

  // The numbers are stored.
  enum class Phase {
    open = 0,
    draining = 1,  // Takes no new message, and closes when the others are through.
    closing = 2,
    terminating = 3,
    ended = 4,
  };

  struct Step {
    enum class Kind { message, ack_request, close, last_message, terminate };
    Kind kind = Kind::message;
    MessageNumber number = 0;  // Of the message, or the last one.
  };

  enum class Failure {
    not_received,  // Refused, or never written: the partner cannot have it.
    denied,        // Likewise, and trying again soon is no use.
    broken,        // Written, and then the exchange broke.
    silent,        // Written, and never answered.
  };

  enum class Fate {
    acknowledged,
    acknowledged_after_loss,  // A request whose lost response may have held a reply.
    reply_lost,
    not_received,  // Safe to send on another sequence.
    in_doubt,
  };
  struct Verdict {
    MessageNumber number = 0;
    Fate fate = Fate::acknowledged;
    bool operator==(const Verdict&) const = default;
  };

  // A store that was put back has forgotten numbers, and a partner drops a reused one as a repeat.
  enum class Numbering {
    sure,
    unchecked,   // No message is numbered until the partner has said what it has.
    unanswered,  // It does not say.
    behind,      // It has more than we know of. That has ended the sequence.
  };

  // What must be stored, beside the messages.
  struct Progress {
    Phase phase = Phase::open;
    MessageNumber numbered = 0;
    MessageNumber first_hole = 0;
    bool operator==(const Progress&) const = default;
  };

  Source(const Options& options, const Progress& progress, Instant now,
         std::uint32_t buffer_size = 0);
  void configure(const Options& options) { options_ = options; }

  void check_numbering(Instant now);
  void end_check() { numbering_ = Numbering::sure; }
  Numbering numbering() const { return numbering_; }

  bool can_take() const;
  // A message is waiting for room. If a slow request takes it up, its acknowledgement is asked for.
  void want_room(Instant now);
  // `awaits_reply`: it is sent again until its reply comes on the HTTP response.
  MessageNumber take(bool awaits_reply, std::size_t size, Instant now);
  // A message that was numbered before a restart, and may have been sent.
  void restore(MessageNumber number, bool awaits_reply, std::size_t size);
  bool may_have_arrived(MessageNumber number) const;
  bool earlier_copy_may_have_arrived(MessageNumber number) const;
  // Stops sending that message. The sequence then has a hole, so it ends.
  // `was_refused`: by the answer to its latest copy, which is not yet reported.
  void give_up(MessageNumber number, bool was_refused = false);
  // Should it need sending again for want of an acknowledgement, the sequence is abandoned instead.
  void forbid_resending(MessageNumber number);
  void retire();      // End in good order.
  void abandon();     // End now, learning what arrived.
  void cut_off();     // End without another word, and wait for no answer.
  void resend_now();  // Stop waiting.
  void resend_now(MessageNumber number);
  void stay_open_until(Instant time) { needed_until_ = time; }

  void on_sent(const Step& step, Instant now);
  // Any acknowledgement in the answer is reported first.
  void on_answered(const Step& step, bool had_acknowledgement, Instant now);
  void on_failed(const Step& step, Failure failure, Instant now);
  // False, and not believed, if it covers a number that was never sent.
  [[nodiscard]] bool on_acknowledgement(const Acknowledgement& ack, Instant now);
  void on_reply(MessageNumber number, Instant now);
  // The response to a close or terminate, by whatever way it came.
  void on_confirmed(Step::Kind kind, bool had_acknowledgement, Instant now);
  // A fault that came to our address says that a copy of that message met no sequence.
  void on_turned_away(MessageNumber number);
  void on_lost();  // The partner no longer knows the sequence.

  // `may_go` is asked before each step. What it holds back has no deadline: come back when it may.
  using Permit = std::function<bool(bool is_new_message)>;
  std::optional<Step> next(Instant now, const Permit& may_go = {});
  std::vector<Verdict> take_verdicts() { return std::exchange(verdicts_, {}); }
  Instant deadline() const;

  Phase phase() const { return phase_; }
  Progress progress() const { return {phase_, numbered_, first_hole()}; }
  const PartnerBuffer& buffer() const { return buffer_; }
  bool wants_prompt_acknowledgement() const {
    return buffer_.is_watched() || first_ack_due_ != never;
  }
  bool is_idle() const { return outstanding_.empty(); }
  bool is_finished() const { return phase_ == Phase::ended && outstanding_.empty(); }
  bool made_progress() const { return made_progress_; }
  std::size_t send_window() const { return send_window_; }
  const Ranges& acknowledged() const { return acknowledged_; }
  // With those from before a restart, of which the partner may not have spoken since.
  Ranges ever_acknowledged() const;
  Instant next_resend() const;

 private:
  struct Outstanding {
    bool awaits_reply = false;
    std::size_t size = 0;
    Instant due = Instant::min();
    Instant sent_at{};
    unsigned transmissions = 0;
    unsigned in_flight = 0;
    unsigned timeouts = 0;
    unsigned bare_answers = 0;  // With no acknowledgement of any kind.
    Backoff replays;
    bool acknowledged = false;
    bool answered = false;  // The last exchange went well, but brought no acknowledgement.
    bool sent_early = false;
    bool may_have_arrived = false;
    bool response_lost = false;
    bool was_turned_away = false;  // Its only copy.
    bool is_too_late = false;      // To be sent again, unless it is acknowledged.

    bool needs_sending() const {
      return acknowledged ? awaits_reply : !is_too_late || in_flight == 0;
    }
    bool fills_window() const { return !acknowledged && !answered; }
  };
  using Messages = std::map<MessageNumber, Outstanding>;

  Duration resend_interval(unsigned timeouts) const;
  bool sends(MessageNumber number) const;
  MessageNumber first_hole() const { return holes_.empty() ? 0 : holes_.begin()->first; }
  bool is_past_hole(MessageNumber number) const { return !holes_.empty() && number > first_hole(); }
  bool has_buffered() const;
  Instant next_look_at_buffer(Instant now);
  void end_after_draining();
  Fate fate_of(MessageNumber number, const Outstanding& message, bool past_gap) const;
  bool has_unacknowledged() const;
  bool has_message_in_flight() const;
  void hear(Instant now);
  void message_answered(Messages::iterator message, bool had_acknowledgement, Instant now);
  void request_answered_without_reply(Messages::iterator message, bool had_acknowledgement,
                                      Instant now);
  void control_answered(Step::Kind kind, bool had_acknowledgement, Instant now);
  void ack_request_ignored(Instant now);
  void check_ignored(Instant now);
  bool is_credible(const Acknowledgement& ack);  // It also settles a check of the numbering.
  void on_nack(MessageNumber number, Instant now);
  void release_acknowledged();
  void judge_the_rest();
  Messages::iterator conclude(Messages::iterator message, Fate fate);
  void enter(Phase phase);
  void check_timers(Instant now);
  std::optional<Step> next_message(Instant now, const Permit& may_go);
  std::optional<Step> next_control(Instant now, const Permit& may_go);
  bool is_permitted(const Permit& may_go, bool is_new_message, Instant now);
  Instant unless_held_back(Instant due) const;
  Instant idle_deadline() const;
  Instant check_deadline() const;
  Instant control_deadline() const;

  Options options_;
  Phase phase_;
  MessageNumber numbered_;
  Messages outstanding_;
  // Given up, and not known to have arrived; with whether it is known not to have.
  std::map<MessageNumber, bool> holes_;
  Ranges acknowledged_;
  std::vector<Verdict> verdicts_;

  Numbering numbering_ = Numbering::sure;
  unsigned ignored_checks_ = 0;
  Instant check_ends_ = never;

  std::size_t send_window_ = 1;
  bool drops_early_messages_ = false;
  std::optional<std::uint32_t> buffer_remaining_;
  PartnerBuffer buffer_;
  std::size_t largest_taken_;
  Instant first_ack_due_ = never;  // Until then nothing follows the first message.
  bool ever_acknowledged_ = false;
  bool acknowledges_messages_ = false;  // On their own responses, without being asked again.
  bool made_progress_ = false;

  Backoff backoff_;
  Instant last_failure_ = Instant::min();
  bool unreachable_ = false;
  Instant last_sent_;
  Instant last_progress_;
  Instant needed_until_ = Instant::min();

  bool abandoned_ = false;
  bool final_ = false;  // The partner's acknowledgement can no longer grow.
  bool control_in_flight_ = false;
  unsigned control_tries_ = 0;
  Instant control_due_ = never;
  Backoff probes_;
  std::optional<Instant> held_back_at_;
};

// The RM content of a step other than a message.
Content content_of(const Source::Step& step, const std::string& identifier);

}  // namespace rmproxy::rm
