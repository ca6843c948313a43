// Reads RM headers and Bodies. Children may come in any order, and extensions are skipped.

#include <fmt/core.h>

#include <algorithm>

#include "proxy/rm/codec.h"
#include "proxy/rm/dialect.h"
#include "proxy/soap/addressing_reader.h"
#include "proxy/soap/duration.h"
#include "proxy/soap/escape.h"

namespace rmproxy::rm {
namespace {

using soap::Element;
using soap::excerpt;

Element part_of(Element element, std::string_view name) {
  return element.child(element.ns(), name);
}

// A number too large for 64 bits gives the largest that fits.
std::optional<std::uint64_t> parse_unsigned(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  if (const auto number = parse_integer<std::uint64_t>(text)) return number;
  if (text.empty() || text.find_first_not_of("0123456789") != std::string_view::npos) {
    return std::nullopt;
  }
  return std::numeric_limits<std::uint64_t>::max();
}

// After a problem it reads on with empty values, so that each step need not check the last.
class ContentReader {
 public:
  explicit ContentReader(const soap::Message& message) : message_(message) {}

  Result<Content, soap::Fault> read() && {
    const soap::Envelope& envelope = message_.envelope;
    for (const Element block : envelope.header().children()) {
      if (soap::ns::is_reliability(block.ns()) &&
          soap::audience_of(block, envelope.version) != soap::Audience::other) {
        read_header(block);
      }
    }
    const Element first = envelope.body().first_child();
    if (message_.fault) {
      read_fault();
    } else if (first.is(soap::ns::mc, "MakeConnection")) {
      content_.body = read_make_connection(first);
    } else if (note_version(first.ns())) {
      content_.body = read_control(first);
    } else {
      content_.body = body_told_by_action(first);
    }
    if (problem_) return std::move(*problem_);
    return std::move(content_);
  }

 private:
  void refuse(soap::Fault fault) {
    if (!problem_) problem_ = std::move(fault);
  }

  void refuse(Element element, std::string_view complaint) {
    if (problem_) return;
    std::string reason = fmt::format("wsrm:{} {}.", element.name(), complaint);
    refuse(is_creating_
               ? make_fault(dialect(), {FaultKind::create_sequence_refused}, std::move(reason))
               : soap::Fault{.reason = std::move(reason)});
  }

  Dialect dialect() const {
    return {content_.version.value_or(Version::v1_1), message_.envelope.version,
            message_.addressing.version.value_or(AddressingVersion::v2005_08)};
  }

  // Returns whether `uri` is an RM namespace.
  bool note_version(std::string_view uri) {
    const std::optional<Version> version = version_of_namespace(uri);
    if (!version) return false;
    if (content_.version && content_.version != version) {
      refuse({.reason = "The message mixes WS-ReliableMessaging 1.0 and 1.1."});
    }
    content_.version = version;
    return true;
  }

  std::string identifier_of(Element element) {
    const std::string_view identifier = part_of(element, "Identifier").text();
    if (identifier.empty()) refuse(element, "has no Identifier");
    return std::string(identifier);
  }

  std::uint64_t number_in(Element element, std::string_view what, std::string_view text) {
    const auto number = parse_unsigned(text);
    if (!number) {
      refuse(element, fmt::format("needs a whole number as its {}, not {}", what, excerpt(text)));
    }
    return number.value_or(0);
  }

  void read_header(Element block) {
    const std::string_view name = block.name();
    if (block.is(soap::ns::mc, "MessagePending")) {
      content_.message_pending = is_true(block.attribute("", "pending").value_or(""));
    } else if (!note_version(block.ns())) {
      return;
    } else if (name == "Sequence") {
      read_sequence(block);
    } else if (name == "SequenceAcknowledgement") {
      content_.acknowledgements.push_back(read_acknowledgement(block));
    } else if (name == "AckRequested") {
      content_.ack_requests.push_back(identifier_of(block));
    } else if (name == "SequenceFault") {
      fault_header_ = block;
    } else {
      uses_ssl_ = uses_ssl_ || name == "UsesSequenceSSL";
      uses_str_ = uses_str_ || name == "UsesSequenceSTR";
    }
  }

  void read_sequence(Element block) {
    if (content_.sequence) refuse(block, "appears more than once");
    SequenceHeader sequence{
        .identifier = identifier_of(block),
        .number = number_in(block, "MessageNumber", part_of(block, "MessageNumber").text()),
        .last = content_.version == Version::v1_0 && part_of(block, "LastMessage")};
    if (sequence.number == 0) refuse(block, "has the MessageNumber 0, but numbers start at 1");
    if (sequence.number > max_message_number && !problem_) {
      refuse(make_fault(
          dialect(), {FaultKind::message_number_rollover, sequence.identifier},
          fmt::format("Message numbers end at {}. Start a new sequence.", max_message_number)));
    }
    content_.sequence = std::move(sequence);
  }

  Range read_range(Element range) {
    const auto bound = [&](std::string_view name) {
      return std::min(number_in(range, name, range.attribute("", name).value_or("")),
                      max_message_number);
    };
    const Range result{bound("Lower"), bound("Upper")};
    if (result.lower > result.upper) refuse(range, "has a Lower above its Upper");
    return result;
  }

  Acknowledgement read_acknowledgement(Element block) {
    Acknowledgement ack{.identifier = identifier_of(block)};
    std::vector<Range> ranges;
    for (const Element child : block.children()) {
      if (child.is(block.ns(), "AcknowledgementRange")) {
        ranges.push_back(read_range(child));
      } else if (child.is(block.ns(), "Nack")) {
        ack.nacks.push_back(number_in(block, "Nack", child.text()));
      } else if (child.is(block.ns(), "Final")) {
        ack.final = true;
      } else if (child.is(soap::ns::netrm, "BufferRemaining")) {
        ack.buffer_remaining = parse_integer<std::uint32_t>(child.text());
      }
    }
    std::ranges::sort(ranges, {}, &Range::lower);  // So that each is added at the end.
    for (const Range range : ranges) ack.ranges.add(range);
    return ack;
  }

  soap::EndpointReference reference_in(Element parent, std::string_view name) {
    const Element element = part_of(parent, name);
    if (!element) refuse(parent, fmt::format("has no {}", name));
    Result<soap::EndpointReference> reference = soap::read_endpoint_reference(element);
    if (reference) return std::move(*reference);
    refuse(element, reference.error().message);
    return {};
  }

  std::optional<Duration> expires_in(Element parent) {
    const Element element = part_of(parent, "Expires");
    if (!element) return std::nullopt;
    const std::optional<Duration> duration = soap::parse_duration(element.text());
    if (!duration) {
      refuse(element, "needs a duration such as PT10M, not " + excerpt(element.text()));
    }
    return duration == Duration::zero() ? std::nullopt : duration;
  }

  MessageNumber last_number_in(Element parent) {
    const Element element = part_of(parent, "LastMsgNumber");
    const MessageNumber last = element ? number_in(parent, "LastMsgNumber", element.text()) : 0;
    if (last > max_message_number) refuse(element, "is above the highest message number");
    return last;
  }

  CreateSequence read_create(Element element) {
    is_creating_ = true;
    CreateSequence create{.acks_to = reference_in(element, "AcksTo"),
                          .expires = expires_in(element),
                          .uses_ssl = uses_ssl_,
                          .uses_str = uses_str_};
    if (const Element offer = part_of(element, "Offer")) {
      create.offer = Offer{identifier_of(offer)};
      // gSOAP puts an empty Endpoint in an RM 1.0 Offer.
      if (content_.version == Version::v1_1 && part_of(offer, "Endpoint")) {
        create.offer->endpoint = reference_in(offer, "Endpoint");
      }
    }
    return create;
  }

  CreateSequenceResponse read_create_response(Element element) {
    CreateSequenceResponse response{.identifier = identifier_of(element),
                                    .expires = expires_in(element)};
    for (const auto& [behavior, name] : behavior_names) {
      if (part_of(element, "IncompleteSequenceBehavior").text() == name) {
        response.incomplete_behavior = behavior;
      }
    }
    if (const Element accept = part_of(element, "Accept")) {
      response.accept = reference_in(accept, "AcksTo");
    }
    return response;
  }

  Body read_control(Element element) {
    const std::string_view name = element.name();
    if (name == "CreateSequence") return read_create(element);
    if (name == "CreateSequenceResponse") return read_create_response(element);
    if (name == "TerminateSequence") {
      // In RM 1.0 gSOAP acknowledges on the termination of an offered sequence, even if it has
      // none.
      const bool names_none = content_.version == Version::v1_0 &&
                              !content_.acknowledgements.empty() &&
                              part_of(element, "Identifier").text().empty();
      if (names_none) return HeadersOnly{};
      return TerminateSequence{identifier_of(element), last_number_in(element)};
    }
    if (name == "TerminateSequenceResponse") {
      return TerminateSequenceResponse{identifier_of(element)};
    }
    if (content_.version == Version::v1_1) {
      if (name == "CloseSequence") {
        return CloseSequence{identifier_of(element), last_number_in(element)};
      }
      if (name == "CloseSequenceResponse") return CloseSequenceResponse{identifier_of(element)};
    }
    refuse(soap::action_not_supported(
        dialect().addressing, message_.action,
        fmt::format("{} is not a message of this version of WS-ReliableMessaging.",
                    excerpt(name))));
    return Application{};
  }

  MakeConnection read_make_connection(Element element) {
    MakeConnection poll;
    for (const Element selector : element.children()) {
      if (selector.is(soap::ns::mc, "Address")) {
        poll.address = selector.text();
      } else if (selector.name() == "Identifier" && note_version(selector.ns())) {
        poll.identifier = selector.text();
      } else if (!problem_) {
        refuse(unsupported_selection({std::string(selector.ns()), std::string(selector.name())}));
      }
    }
    if (poll.address.empty() && poll.identifier.empty()) refuse(missing_selection());
    return poll;
  }

  // For a Body that holds nothing of RM. `first` is its first element.
  Body body_told_by_action(Element first) {
    const std::string_view action = message_.action;
    const std::size_t slash = action.rfind('/');
    const bool is_rm_action = note_version(action.substr(0, slash));
    if (!is_rm_action && (first || !action.empty())) return Application{};

    const std::string_view name = action.substr(slash + 1);
    auto& sequence = content_.sequence;
    if (!first && sequence && content_.version == Version::v1_0 &&
        (name == "LastMessage" || (name.empty() && sequence->last))) {
      sequence->last = true;
      return LastMessage{};
    }
    // Peers send a lone acknowledgement or request under other RM Actions too, or under none.
    const bool has_headers = !content_.acknowledgements.empty() || !content_.ack_requests.empty();
    const bool is_named = name == "SequenceAcknowledgement" || name == "AckRequested";
    if (!first && !sequence && (has_headers || is_named)) return HeadersOnly{};
    if (is_rm_action) {
      refuse(soap::action_not_supported(
          dialect().addressing, action,
          fmt::format("The Body and headers are not those that the Action {} calls for.",
                      excerpt(action))));
    }
    return Application{};
  }

  void read_fault() {
    std::optional<RecognisedFault> recognised = recognise_fault(message_, fault_header_);
    if (!recognised) return;
    content_.fault = std::move(recognised->fault);
    if (!content_.version) content_.version = recognised->version;
  }

  const soap::Message& message_;
  Content content_;
  std::optional<soap::Fault> problem_;
  Element fault_header_;
  bool uses_ssl_ = false;
  bool uses_str_ = false;
  bool is_creating_ = false;
};

}  // namespace

Result<Content, soap::Fault> read_content(const soap::Message& message) {
  return ContentReader(message).read();
}

}  // namespace rmproxy::rm
