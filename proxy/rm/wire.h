// What WS-ReliableMessaging and WS-MakeConnection add to a message, whatever the dialect.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/time.h"
#include "proxy/rm/ranges.h"
#include "proxy/soap/addressing.h"

namespace rmproxy::rm {

using Version = RmVersion;

// A sequence and its offered partner keep one dialect for life.
struct Dialect {
  Version rm = Version::v1_1;
  soap::Version soap = soap::Version::v1_2;
  AddressingVersion addressing = AddressingVersion::v2005_08;
  bool operator==(const Dialect&) const = default;
};

struct SequenceHeader {
  std::string identifier;
  MessageNumber number = 0;
  bool last = false;  // RM 1.0's LastMessage flag.
};

struct Acknowledgement {
  std::string identifier;
  Ranges ranges;
  std::vector<MessageNumber> nacks;  // Read, never written.
  bool final = false;                // Written in RM 1.1 only.
  std::optional<std::uint32_t> buffer_remaining;
};

enum class IncompleteBehavior { no_discard, discard_following_first_gap, discard_entire_sequence };

struct Offer {
  std::string identifier;
  std::optional<soap::EndpointReference> endpoint;  // RM 1.1.
};

struct CreateSequence {
  soap::EndpointReference acks_to;
  std::optional<Duration> expires;  // Unset also for a zero duration: never.
  std::optional<Offer> offer;
  bool uses_ssl = false;        // UsesSequenceSSL.
  bool uses_str = false;        // UsesSequenceSTR.
  std::string token_reference;  // A SecurityTokenReference, as XML; written, never read.
};

struct CreateSequenceResponse {
  std::string identifier;
  std::optional<Duration> expires;
  std::optional<IncompleteBehavior> incomplete_behavior;  // RM 1.1.
  std::optional<soap::EndpointReference> accept;          // Accept/AcksTo.
};

struct CloseSequence {
  std::string identifier;
  MessageNumber last = 0;
};

struct CloseSequenceResponse {
  std::string identifier;
};

struct TerminateSequence {
  std::string identifier;
  MessageNumber last = 0;  // Written in RM 1.1 only.
};

struct TerminateSequenceResponse {
  std::string identifier;
};

struct MakeConnection {
  std::string address;
  std::string identifier;  // Read, never written.
};

// Messages with an empty Body, told apart by their Action.
struct LastMessage {};
struct HeadersOnly {};  // SequenceAcknowledgement or AckRequested.

// The Body. A message for the application, a fault included, is Application.
struct Application {};
using Body = std::variant<Application, HeadersOnly, LastMessage, CreateSequence,
                          CreateSequenceResponse, CloseSequence, CloseSequenceResponse,
                          TerminateSequence, TerminateSequenceResponse, MakeConnection>;

enum class FaultKind {
  sequence_terminated,
  unknown_sequence,
  invalid_acknowledgement,
  message_number_rollover,
  create_sequence_refused,
  connection_limit_reached,  // WCF's CreateSequenceRefused that means "try later".
  last_message_number_exceeded,
  sequence_closed,
  wsrm_required,
};

struct SequenceFault {
  FaultKind kind = FaultKind::unknown_sequence;
  std::string identifier;  // Empty if the fault names none.
};

struct Content {
  std::optional<Version> version;  // As read; unset if the message has nothing of RM.
  std::optional<SequenceHeader> sequence;
  std::vector<Acknowledgement> acknowledgements;
  std::vector<std::string> ack_requests;
  std::optional<bool> message_pending;
  Body body;
  std::optional<SequenceFault> fault;  // As read.
};

}  // namespace rmproxy::rm
