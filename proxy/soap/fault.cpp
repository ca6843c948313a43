#include "proxy/soap/fault.h"

#include <algorithm>

#include <fmt/core.h>

#include "proxy/soap/escape.h"
#include "proxy/soap/namespaces.h"

namespace rmproxy::soap {
namespace {

Fault addressing_fault(AddressingVersion version, std::string name, std::string reason) {
  return {.subcodes = {{std::string(ns::of(version)), std::move(name)}},
          .reason = std::move(reason)};
}

std::string problem_header(std::string_view header) {
  return fmt::format(R"(<a:ProblemHeaderQName xmlns:a="{}">a:{}</a:ProblemHeaderQName>)",
                     ns::wsa2005, escaped(header));
}

}  // namespace

std::string_view word_for(Outcome outcome) {
  return outcome == Outcome::not_delivered ? "not-delivered" : "unknown";
}

std::string outcome_detail(Outcome outcome, std::string_view before, std::string_view after) {
  std::string detail;
  append(detail, "<Message xmlns=\"", ns::our_faults, "\">", before, "<Outcome>", word_for(outcome),
         "</Outcome>", after, "</Message>");
  return detail;
}

int http_status(Version version, const Fault& fault) {
  if (fault.http_status != 0) return fault.http_status;
  return version == Version::v1_2 && fault.code == FaultCode::sender ? 400 : 500;
}

std::string_view action_of(const Fault& fault, AddressingVersion addressing) {
  if (!fault.action.empty()) return fault.action;
  if (addressing == AddressingVersion::v2004_08) {
    return "http://schemas.xmlsoap.org/ws/2004/08/addressing/fault";
  }
  const bool is_about_addressing =
      !fault.subcodes.empty() && ns::is_addressing(fault.subcodes.front().ns);
  return is_about_addressing ? "http://www.w3.org/2005/08/addressing/fault"
                             : "http://www.w3.org/2005/08/addressing/soap/fault";
}

bool is_about_destination(const Fault& fault) {
  // WCF says the second of a CreateSequence, and the first of any other message.
  return std::ranges::any_of(fault.subcodes, [](const QName& code) {
    return ns::is_addressing(code.ns) &&
           (code.name == "DestinationUnreachable" || code.name == "EndpointUnavailable");
  });
}

Fault header_required(AddressingVersion version, std::string_view header) {
  std::string reason = fmt::format("The message needs a wsa:{} header.", header);
  if (version == AddressingVersion::v2004_08) {
    return addressing_fault(version, "MessageInformationHeaderRequired", std::move(reason));
  }
  Fault fault = addressing_fault(version, "MessageAddressingHeaderRequired", std::move(reason));
  fault.detail = problem_header(header);
  return fault;
}

Fault invalid_header(AddressingVersion version, std::string_view header, std::string_view problem,
                     std::string reason) {
  if (version == AddressingVersion::v2004_08) {
    return addressing_fault(version, "InvalidMessageInformationHeader", std::move(reason));
  }
  Fault fault = addressing_fault(version, "InvalidAddressingHeader", std::move(reason));
  fault.subcodes.push_back({std::string(ns::wsa2005), std::string(problem)});
  fault.detail = problem_header(header);
  return fault;
}

Fault invalid_address(AddressingVersion version, std::string_view header, std::string reason) {
  return invalid_header(version, header, "InvalidAddress", std::move(reason));
}

Fault action_not_supported(AddressingVersion version, std::string_view action, std::string reason) {
  Fault fault = addressing_fault(version, "ActionNotSupported", std::move(reason));
  if (version == AddressingVersion::v2005_08 && !action.empty()) {
    fault.detail =
        fmt::format(R"(<a:ProblemAction xmlns:a="{}"><a:Action>{}</a:Action></a:ProblemAction>)",
                    ns::wsa2005, escaped(action));
  }
  return fault;
}

}  // namespace rmproxy::soap
