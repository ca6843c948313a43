// The faults of WS-ReliableMessaging and WS-MakeConnection.
#include <fmt/core.h>

#include <algorithm>

#include "proxy/rm/codec.h"
#include "proxy/rm/dialect.h"
#include "proxy/soap/escape.h"
#include "proxy/soap/fault_xml.h"

namespace rmproxy::rm {
namespace {

struct FaultName {
  FaultKind kind;
  std::string_view name;
  bool names_a_sequence;
  std::optional<Version> only_in;
};

constexpr std::array<FaultName, 9> fault_names{{
    {FaultKind::sequence_terminated, "SequenceTerminated", true},
    {FaultKind::unknown_sequence, "UnknownSequence", true},
    {FaultKind::invalid_acknowledgement, "InvalidAcknowledgement", true},
    {FaultKind::message_number_rollover, "MessageNumberRollover", true},
    {FaultKind::create_sequence_refused, "CreateSequenceRefused", false},
    {FaultKind::connection_limit_reached, "CreateSequenceRefused", false},
    {FaultKind::last_message_number_exceeded, "LastMessageNumberExceeded", true, Version::v1_0},
    {FaultKind::sequence_closed, "SequenceClosed", true, Version::v1_1},
    {FaultKind::wsrm_required, "WSRMRequired", false, Version::v1_1},
}};

constexpr std::string_view busy_name = "ConnectionLimitReached";

// SequenceTerminated stands in for a fault that this version lacks.
const FaultName& name_of(FaultKind kind, Version version) {
  const FaultName& name = *std::ranges::find(fault_names, kind, &FaultName::kind);
  return name.only_in.value_or(version) == version ? name : fault_names.front();
}

soap::Fault named_fault(const Dialect& dialect, std::string_view name, std::string reason) {
  const std::string_view action_namespace =
      dialect.rm == Version::v1_0 ? soap::ns::of(dialect.addressing) : soap::ns::rm11;
  return {.subcodes = {{std::string(namespace_of(dialect.rm)), std::string(name)}},
          .reason = std::move(reason),
          .action = std::string(action_namespace) + "/fault"};
}

// WCF knows a sequence fault by its detail, which in SOAP 1.1 must be in a header.
soap::Fault sequence_fault(const Dialect& dialect, std::string_view name, std::string detail,
                           std::string reason) {
  soap::Fault fault = named_fault(dialect, name, std::move(reason));
  if (dialect.soap == soap::Version::v1_2) {
    fault.detail = std::move(detail);
    return fault;
  }
  if (dialect.rm == Version::v1_1) detail = "<r:Detail>" + detail + "</r:Detail>";
  fault.header_blocks = fmt::format(
      R"(<r:SequenceFault xmlns:r="{}"><r:FaultCode>r:{}</r:FaultCode>{}</r:SequenceFault>)",
      namespace_of(dialect.rm), name, detail);
  fault.subcodes_in_header = true;
  return fault;
}

soap::Fault connection_fault(std::string name, std::string reason) {
  return {.code = soap::FaultCode::receiver,
          .subcodes = {{std::string(soap::ns::mc), std::move(name)}},
          .reason = std::move(reason),
          .action = std::string(soap::ns::mc) + "/fault"};
}

std::string_view identifier_within(soap::Element detail) {
  if (const soap::Element own = detail.child_named("Identifier")) return own.text();
  return detail.child_named("SequenceAcknowledgement").child_named("Identifier").text();
}

}  // namespace

std::optional<RecognisedFault> recognise_fault(const soap::Message& message, soap::Element header) {
  if (!message.fault) return std::nullopt;
  const soap::Element detail = soap::detail_of(message.envelope.fault(), message.envelope.version);
  std::vector<QName> codes = message.fault->subcodes;
  if (const soap::Element code = header.child_named("FaultCode")) {
    codes.push_back(code.resolve(code.text()));
  }

  const bool is_busy =
      detail.child(soap::ns::netrm, busy_name) || std::ranges::any_of(codes, [](const QName& code) {
        return code.ns == soap::ns::netrm && code.name == busy_name;
      });
  const auto code = std::ranges::find_if(
      codes, [](const QName& candidate) { return version_of_namespace(candidate.ns).has_value(); });
  const auto version = code == codes.end() ? std::nullopt : version_of_namespace(code->ns);
  if (is_busy) return RecognisedFault{{FaultKind::connection_limit_reached}, version};
  if (!version) return std::nullopt;

  // WCF spells one of them "WsrmRequired".
  const auto* known = std::ranges::find_if(fault_names, [&](const FaultName& candidate) {
    return equal_ignoring_case(candidate.name, code->name);
  });
  if (known == fault_names.end()) return std::nullopt;
  std::string_view identifier;
  for (const soap::Element place : {detail, header.child_named("Detail"), header}) {
    if (identifier.empty()) identifier = identifier_within(place);
  }
  return RecognisedFault{{known->kind, std::string(identifier)}, version};
}

soap::Fault make_fault(const Dialect& dialect, const SequenceFault& fault, std::string reason) {
  if (fault.kind == FaultKind::wsrm_required && dialect.rm == Version::v1_0) {
    return soap::action_not_supported(dialect.addressing, "", std::move(reason));
  }
  const FaultName& name = name_of(fault.kind, dialect.rm);
  if (!name.names_a_sequence) {
    soap::Fault result = named_fault(dialect, name.name, std::move(reason));
    if (fault.kind == FaultKind::connection_limit_reached) {
      result.code = soap::FaultCode::receiver;
      result.subcodes.push_back({std::string(soap::ns::netrm), std::string(busy_name)});
      if (dialect.soap == soap::Version::v1_1) {  // Its faultcode has room for one name only.
        result.detail = fmt::format(R"(<n:{} xmlns:n="{}"/>)", busy_name, soap::ns::netrm);
      }
    }
    return result;
  }

  std::string detail;
  const auto add_detail = [&](std::string_view element, std::string_view text) {
    detail += fmt::format(R"(<r:{0} xmlns:r="{1}">{2}</r:{0}>)", element, namespace_of(dialect.rm),
                          soap::escaped(text));
  };
  if (fault.kind == FaultKind::invalid_acknowledgement) {
    write_acknowledgement(detail, dialect.rm, {.identifier = fault.identifier});
  } else {
    add_detail("Identifier", fault.identifier);
  }
  if (fault.kind == FaultKind::message_number_rollover && dialect.rm == Version::v1_1) {
    add_detail("MaxMessageNumber", std::to_string(max_message_number));
  }
  return sequence_fault(dialect, name.name, std::move(detail), std::move(reason));
}

soap::Fault invalid_acknowledgement(const Dialect& dialect, const Acknowledgement& ack) {
  std::string detail;
  write_acknowledgement(detail, dialect.rm, ack);
  return sequence_fault(
      dialect, name_of(FaultKind::invalid_acknowledgement, dialect.rm).name, std::move(detail),
      fmt::format("The acknowledgement of sequence {} reaches message {}, which was never sent.",
                  soap::excerpt(ack.identifier), ack.ranges.highest()));
}

soap::Fault missing_selection() {
  return connection_fault("MissingSelection",
                          "MakeConnection needs an Address that says whose messages to fetch.");
}

soap::Fault unsupported_selection(const QName& selector) {
  soap::Fault fault = connection_fault(
      "UnsupportedSelection", fmt::format("MakeConnection cannot select by {}. Select by Address.",
                                          soap::excerpt(selector.name)));
  fault.detail = fmt::format(R"(<m:UnsupportedElement xmlns:m="{}")", soap::ns::mc);
  if (!selector.ns.empty()) soap::append_binding(fault.detail, "q", selector.ns);
  append(fault.detail, selector.ns.empty() ? ">" : ">q:", soap::escaped(selector.name),
         "</m:UnsupportedElement>");
  return fault;
}

}  // namespace rmproxy::rm
