// The destination's answers to the messages that open, question and end a sequence.
#pragma once

#include "proxy/core/ingress/incoming.h"

namespace rmproxy::core {

void create_sequence(const Incoming& in, const rm::CreateSequence& request);
void close_sequence(const Incoming& in, const rm::CloseSequence& request);
void terminate_sequence(const Incoming& in, const rm::TerminateSequence& request);
void accept_last_message(const Incoming& in);
// A message with nothing but AckRequested or SequenceAcknowledgement.
void answer_headers(const Incoming& in);

// Where a message with a Sequence header stands. With no sequence, it has been refused.
struct SequenceCheck {
  InboundSequence* sequence = nullptr;
  bool is_duplicate = false;
};
SequenceCheck check_sequence_header(const Incoming& in);

}  // namespace rmproxy::core
