// Writes RM headers and Bodies, with children in schema order as WCF demands.

#include <algorithm>
#include <charconv>

#include "proxy/rm/codec.h"
#include "proxy/rm/dialect.h"
#include "proxy/soap/duration.h"
#include "proxy/soap/envelope.h"
#include "proxy/soap/escape.h"

namespace rmproxy::rm {
namespace {

using soap::append_element;

void append_number(std::string& out, std::uint64_t number) {
  std::array<char, 20> digits{};
  const char* end = std::to_chars(digits.begin(), digits.end(), number).ptr;
  out.append(digits.data(), static_cast<std::size_t>(end - digits.data()));
}

void append_number_element(std::string& out, std::string_view tag, std::uint64_t number) {
  append(out, "<", tag, ">");
  append_number(out, number);
  append(out, "</", tag, ">");
}

// Opens an element that declares the RM namespace and starts with an Identifier.
void open_identified(std::string& out, Version version, std::string_view name,
                     std::string_view identifier, std::string_view attributes = "") {
  append(out, "<r:", name, " xmlns:r=\"", namespace_of(version), "\"", attributes, ">");
  append_element(out, "r:Identifier", identifier);
}

void append_range(std::string& out, Range range) {
  out += "<r:AcknowledgementRange Lower=\"";
  append_number(out, range.lower);
  out += "\" Upper=\"";
  append_number(out, range.upper);
  out += "\"/>";
}

// The last part of the Action, which is also the name of the Body's element if there is one.
struct BodyName {
  std::string_view operator()(const Application& /*body*/) const { return ""; }
  std::string_view operator()(const HeadersOnly& /*body*/) const {
    return "SequenceAcknowledgement";
  }
  std::string_view operator()(const LastMessage& /*body*/) const { return "LastMessage"; }
  std::string_view operator()(const CreateSequence& /*body*/) const { return "CreateSequence"; }
  std::string_view operator()(const CreateSequenceResponse& /*body*/) const {
    return "CreateSequenceResponse";
  }
  std::string_view operator()(const CloseSequence& /*body*/) const { return "CloseSequence"; }
  std::string_view operator()(const CloseSequenceResponse& /*body*/) const {
    return "CloseSequenceResponse";
  }
  std::string_view operator()(const TerminateSequence& /*body*/) const {
    return "TerminateSequence";
  }
  std::string_view operator()(const TerminateSequenceResponse& /*body*/) const {
    return "TerminateSequenceResponse";
  }
  std::string_view operator()(const MakeConnection& /*body*/) const { return "MakeConnection"; }
};

class BodyWriter {
 public:
  BodyWriter(std::string& out, const Dialect& dialect) : out_(out), dialect_(dialect) {}

  void operator()(const Application& /*body*/) const {}
  void operator()(const HeadersOnly& /*body*/) const {}
  void operator()(const LastMessage& /*body*/) const {}

  void operator()(const CreateSequence& body) const {
    append(out_, "<r:CreateSequence xmlns:r=\"", namespace_of(dialect_.rm), "\">");
    write_reference("r:AcksTo", body.acks_to);
    write_expires(body.expires);
    if (body.offer) {
      out_ += "<r:Offer>";
      append_element(out_, "r:Identifier", body.offer->identifier);
      if (is_rm11()) write_reference("r:Endpoint", body.offer->endpoint.value_or(body.acks_to));
      out_ += "</r:Offer>";
    }
    append(out_, body.token_reference, "</r:CreateSequence>");
  }

  void operator()(const CreateSequenceResponse& body) const {
    open_identified(out_, dialect_.rm, BodyName{}(body), body.identifier);
    write_expires(body.expires);
    for (const auto& [behavior, name] : behavior_names) {
      if (is_rm11() && behavior == body.incomplete_behavior) {
        append_element(out_, "r:IncompleteSequenceBehavior", name);
      }
    }
    if (body.accept) {
      out_ += "<r:Accept>";
      write_reference("r:AcksTo", *body.accept);
      out_ += "</r:Accept>";
    }
    out_ += "</r:CreateSequenceResponse>";
  }

  void operator()(const CloseSequence& body) const { write_ending(body, body.last); }
  void operator()(const CloseSequenceResponse& body) const { write_ending(body, 0); }
  void operator()(const TerminateSequence& body) const { write_ending(body, body.last); }
  void operator()(const TerminateSequenceResponse& body) const { write_ending(body, 0); }

  void operator()(const MakeConnection& body) const {
    append(out_, "<m:MakeConnection xmlns:m=\"", soap::ns::mc, "\">");
    append_element(out_, "m:Address", body.address);
    out_ += "</m:MakeConnection>";
  }

 private:
  bool is_rm11() const { return dialect_.rm == Version::v1_1; }

  template <typename Ending>
  void write_ending(const Ending& body, MessageNumber last) const {
    open_identified(out_, dialect_.rm, BodyName{}(body), body.identifier);
    if (is_rm11() && last != 0) append_number_element(out_, "r:LastMsgNumber", last);
    append(out_, "</r:", BodyName{}(body), ">");
  }

  void write_reference(std::string_view tag, const soap::EndpointReference& reference) const {
    append(out_, "<", tag, " xmlns:a=\"", soap::ns::of(dialect_.addressing), "\">");
    append_element(out_, "a:Address",
                   reference.address.empty() ? soap::anonymous_address(dialect_.addressing)
                                             : reference.address);
    if (!reference.parameter_headers.empty()) {
      append(out_, "<a:ReferenceParameters>", reference.parameter_headers,
             "</a:ReferenceParameters>");
    }
    append(out_, "</", tag, ">");
  }

  // "Never" is said by silence, because gSOAP takes a zero duration for "at once".
  void write_expires(std::optional<Duration> expires) const {
    if (expires && *expires > Duration::zero()) {
      append_element(out_, "r:Expires", soap::format_duration(*expires));
    }
  }

  std::string& out_;
  const Dialect& dialect_;
};

}  // namespace

void write_acknowledgement(std::string& out, Version version, const Acknowledgement& ack) {
  open_identified(out, version, "SequenceAcknowledgement", ack.identifier);
  for (const Range range : ack.ranges.list()) append_range(out, range);
  if (version == Version::v1_0) {
    if (ack.ranges.empty()) append_range(out, {0, 0});  // WCF's way to say "nothing yet".
  } else {
    if (ack.ranges.empty()) out += "<r:None/>";
    if (ack.final) out += "<r:Final/>";
  }
  if (ack.buffer_remaining) {
    append(out, "<n:BufferRemaining xmlns:n=\"", soap::ns::netrm, "\">");
    append_number(out, std::min<std::uint32_t>(*ack.buffer_remaining,
                                               std::numeric_limits<std::int32_t>::max()));
    out += "</n:BufferRemaining>";
  }
  out += "</r:SequenceAcknowledgement>";
}

void write_headers(std::string& out, const Dialect& dialect, const Content& content) {
  const std::string_view mandatory = soap::mandatory_attributes(dialect.soap);
  if (const auto& sequence = content.sequence) {
    open_identified(out, dialect.rm, "Sequence", sequence->identifier, mandatory);
    append_number_element(out, "r:MessageNumber", sequence->number);
    const bool is_last = sequence->last || std::holds_alternative<LastMessage>(content.body);
    if (is_last && dialect.rm == Version::v1_0) out += "<r:LastMessage/>";
    out += "</r:Sequence>";
  }
  for (const Acknowledgement& ack : content.acknowledgements) {
    write_acknowledgement(out, dialect.rm, ack);
  }
  for (const std::string& identifier : content.ack_requests) {
    open_identified(out, dialect.rm, "AckRequested", identifier);
    out += "</r:AckRequested>";
  }
  if (content.message_pending) {
    append(out, "<m:MessagePending xmlns:m=\"", soap::ns::mc, "\" pending=\"",
           *content.message_pending ? "true" : "false", "\"/>");
  }
  const auto* create = std::get_if<CreateSequence>(&content.body);
  if (create == nullptr || dialect.rm != Version::v1_1) return;
  if (create->uses_ssl) {
    append(out, "<r:UsesSequenceSSL xmlns:r=\"", soap::ns::rm11, "\"", mandatory, "/>");
  }
  if (create->uses_str) {
    append(out, "<r:UsesSequenceSTR xmlns:r=\"", soap::ns::rm11, "\"", mandatory, "/>");
  }
}

soap::Payload make_payload(const Dialect& dialect, const Body& body) {
  std::string xml;
  std::visit(BodyWriter(xml, dialect), body);
  return soap::make_payload(dialect.soap, xml);
}

std::string action_of(const Dialect& dialect, const Content& content) {
  const bool only_asks = std::holds_alternative<HeadersOnly>(content.body) &&
                         content.acknowledgements.empty() && !content.ack_requests.empty();
  const std::string_view name = only_asks ? "AckRequested" : std::visit(BodyName{}, content.body);
  const std::string_view uri = std::holds_alternative<MakeConnection>(content.body)
                                   ? soap::ns::mc
                                   : namespace_of(dialect.rm);
  std::string action;
  if (name.empty()) return action;
  append(action, uri, "/", name);
  return action;
}

}  // namespace rmproxy::rm
