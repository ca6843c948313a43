// Asks a target for a sequence until it grants one, in whichever dialect it turns out to speak.
#pragma once

#include <string>

#include "base/backoff.h"
#include "proxy/core/egress/polls.h"
#include "proxy/core/source/paired_sequence.h"
#include "proxy/rm/negotiation.h"

namespace rmproxy::core {

class SequenceCreation {
 public:
  struct Step {
    enum class Kind {
      pending,
      busy,     // Pending, as the target has no room for another sequence.
      created,  // `record` is complete, and the sequence for replies is open if there is one.
      refused,  // For good, as far as anyone who is waiting is concerned.
    };
    Kind kind = Kind::pending;
    std::string cause;
  };

  SequenceCreation(Runtime& runtime, Polls& polls, const Pairing& pairing, Endpoint& endpoint,
                   store::Outbound& record, const rm::Proposal& proposal);

  Instant due() const { return due_; }
  void retry_now();
  const std::string& message_id() const { return message_id_; }
  // Whether the request with that MessageID is the latest, and has had no answer of any kind.
  bool is_awaiting(const std::string& id) const { return due_ == never && id == message_id_; }

  Outgoing request();
  Step on_answer(const Answer& answer);

 private:
  Step on_response(const rm::CreateSequenceResponse& response);
  bool may_only_be_busy(const Answer& answer) const;
  Step wait_for_room(const std::string& cause);
  Step retry(Step::Kind kind, Instant time, const std::string& cause);

  Runtime& runtime_;
  Polls& polls_;
  const Pairing& pairing_;
  Endpoint& endpoint_;
  store::Outbound& record_;
  rm::Negotiation negotiation_;
  std::string message_id_;
  std::string offered_;
  std::string first_refusal_;
  bool was_understood_ = false;  // Since the negotiation last started over.
  Instant began_at_;
  Backoff backoff_;
  Instant due_;
};

}  // namespace rmproxy::core
