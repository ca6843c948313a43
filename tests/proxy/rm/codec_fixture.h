// Every dialect, every kind of message that the codec writes, and RM content as a line of text.
#pragma once

#include <sstream>

#include "proxy/rm/codec.h"
#include "proxy/soap/fault_xml.h"
#include "tests/proxy/soap/fixture.h"

namespace rmproxy::rm::codec_fixture {

using namespace soap::fixture;

inline std::vector<Dialect> all_dialects() {
  std::vector<Dialect> dialects;
  for (const auto rm : {Version::v1_0, Version::v1_1}) {
    for (const auto envelope_version : {soap::Version::v1_1, soap::Version::v1_2}) {
      dialects.push_back({rm, envelope_version, AddressingVersion::v2004_08});
      dialects.push_back({rm, envelope_version, AddressingVersion::v2005_08});
    }
  }
  return dialects;
}

inline const std::vector<std::pair<FaultKind, std::string>> fault_kinds{
    {FaultKind::sequence_terminated, "terminated"},
    {FaultKind::unknown_sequence, "unknown"},
    {FaultKind::invalid_acknowledgement, "invalid-ack"},
    {FaultKind::message_number_rollover, "rollover"},
    {FaultKind::create_sequence_refused, "refused"},
    {FaultKind::connection_limit_reached, "busy"},
    {FaultKind::last_message_number_exceeded, "past-last"},
    {FaultKind::sequence_closed, "closed"},
    {FaultKind::wsrm_required, "required"}};

struct BodyDescriber {
  std::ostream& out;

  void operator()(const Application& /*body*/) const { out << "application"; }
  void operator()(const HeadersOnly& /*body*/) const { out << "headers-only"; }
  void operator()(const LastMessage& /*body*/) const { out << "last-message"; }
  void operator()(const CreateSequence& body) const {
    out << "create " << body.acks_to.address << (body.uses_ssl ? " ssl" : "")
        << (body.uses_str ? " str" : "");
    if (body.expires) out << " expires " << body.expires->count();
    if (body.offer) out << " offer " << body.offer->identifier;
    if (body.offer && body.offer->endpoint) out << " at " << body.offer->endpoint->address;
  }
  void operator()(const CreateSequenceResponse& body) const {
    out << "created " << body.identifier;
    if (body.expires) out << " expires " << body.expires->count();
    if (body.incomplete_behavior) {
      out << " behavior " << static_cast<int>(*body.incomplete_behavior);
    }
    if (body.accept) out << " accept " << body.accept->address;
  }
  void operator()(const CloseSequence& body) const {
    out << "close " << body.identifier << ' ' << body.last;
  }
  void operator()(const CloseSequenceResponse& body) const { out << "closed " << body.identifier; }
  void operator()(const TerminateSequence& body) const {
    out << "terminate " << body.identifier << ' ' << body.last;
  }
  void operator()(const TerminateSequenceResponse& body) const {
    out << "terminated " << body.identifier;
  }
  void operator()(const MakeConnection& body) const {
    out << "poll " << body.address << ' ' << body.identifier;
  }
};

inline std::string describe(const Content& content) {
  std::ostringstream out;
  std::visit(BodyDescriber{out}, content.body);
  if (const auto& sequence = content.sequence) {
    out << "; message " << sequence->identifier << ' ' << sequence->number
        << (sequence->last ? " last" : "");
  }
  for (const Acknowledgement& ack : content.acknowledgements) {
    out << "; ack " << ack.identifier << " [" << ack.ranges.to_string() << ']'
        << (ack.final ? " final" : "");
    for (const MessageNumber nack : ack.nacks) out << " nack " << nack;
    if (ack.buffer_remaining) out << " room " << *ack.buffer_remaining;
  }
  for (const std::string& identifier : content.ack_requests) out << "; ask " << identifier;
  if (content.message_pending) out << "; pending " << *content.message_pending;
  for (const auto& [kind, name] : fault_kinds) {
    if (content.fault && content.fault->kind == kind)
      out << "; fault " << name << " [" << content.fault->identifier << ']';
  }
  return out.str();
}

inline Content content_of(const soap::Message& message) {
  auto content = read_content(message);
  if (!content) throw std::runtime_error("refused: " + content.error().reason);
  return std::move(*content);
}

inline std::vector<Content> sample_contents(Version version) {
  const bool is_rm11 = version == Version::v1_1;
  const soap::EndpointReference back{"http://127.0.0.1/back?a&b"};
  const Acknowledgement ack{.identifier = "urn:b",
                            .ranges = Ranges::parse("1-4,7-9223372036854775807").value(),
                            .final = is_rm11,
                            .buffer_remaining = 8};
  std::vector<Content> contents{
      {.sequence = {{"urn:a&b", max_message_number, !is_rm11}},
       .acknowledgements = {ack},
       .ack_requests = {"urn:a"},
       .message_pending = true},
      {.acknowledgements = {ack}, .body = HeadersOnly{}},
      {.acknowledgements = {{.identifier = "urn:b", .final = is_rm11}},
       .message_pending = false,
       .body = HeadersOnly{}},
      {.ack_requests = {"urn:a"}, .body = HeadersOnly{}},
      {.body = CreateSequence{back}},
      {.body =
           CreateSequence{back, Duration(1500),
                          Offer{"urn:b", is_rm11 ? std::optional(back) : std::nullopt}, is_rm11}},
      {.body = CreateSequenceResponse{"urn:a"}},
      {.body =
           CreateSequenceResponse{
               "urn:a", Duration(200'000'000),
               is_rm11 ? std::optional(IncompleteBehavior::discard_entire_sequence) : std::nullopt,
               back}},
      {.acknowledgements = {ack}, .body = TerminateSequence{"urn:a", is_rm11 ? 3U : 0U}},
      {.body = MakeConnection{std::string(soap::mailbox_prefix) + "1"}}};
  if (is_rm11) {
    contents.push_back({.body = CloseSequence{"urn:a", 3}});
    contents.push_back({.body = CloseSequence{"urn:a"}});
    contents.push_back({.acknowledgements = {ack}, .body = CloseSequenceResponse{"urn:a"}});
    contents.push_back({.body = TerminateSequenceResponse{"urn:a"}});
  } else {
    contents.push_back({.sequence = {{"urn:a", 4, true}}, .body = LastMessage{}});
  }
  return contents;
}

inline std::string addressing_blocks(const Dialect& dialect, std::string_view action) {
  std::string blocks;
  soap::write_addressing(
      blocks, dialect.soap,
      {dialect.addressing, action, "urn:to", "", "urn:id", "urn:re", "urn:reply", "", true});
  return blocks;
}

inline std::string written(const Dialect& dialect, const Content& content) {
  const bool is_application = std::holds_alternative<Application>(content.body);
  std::string blocks =
      addressing_blocks(dialect, is_application ? "urn:do" : action_of(dialect, content));
  write_headers(blocks, dialect, content);
  return sent(is_application ? soap::make_payload(dialect.soap, order)
                             : make_payload(dialect, content.body),
              blocks);
}

inline std::string written(const Dialect& dialect, const soap::Fault& fault) {
  return sent(soap::make_payload(dialect.soap, fault, "urn:proxy"),
              addressing_blocks(dialect, soap::action_of(fault, dialect.addressing)));
}

}  // namespace rmproxy::rm::codec_fixture
