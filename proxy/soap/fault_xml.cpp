#include "proxy/soap/fault_xml.h"

#include <libxml/tree.h>

#include <algorithm>
#include <array>
#include <optional>

#include "proxy/soap/escape.h"
#include "proxy/soap/namespaces.h"

namespace rmproxy::soap {
namespace {

constexpr std::size_t max_dotted_subcodes = 8;

struct CodeNames {
  FaultCode code;
  std::string_view in_soap11;
  std::string_view in_soap12;
};

constexpr std::array<CodeNames, 5> code_names{{
    {FaultCode::sender, "Client", "Sender"},
    {FaultCode::receiver, "Server", "Receiver"},
    {FaultCode::must_understand, "MustUnderstand", "MustUnderstand"},
    {FaultCode::version_mismatch, "VersionMismatch", "VersionMismatch"},
    {FaultCode::sender, "Client", "DataEncodingUnknown"},
}};

// Hand-written services leave out the prefix, or use the other version's word.
std::optional<FaultCode> standard_code(std::string_view uri, std::string_view name) {
  if (!uri.empty() && !ns::is_soap(uri)) return std::nullopt;
  for (const CodeNames& names : code_names) {
    if (name == names.in_soap11 || name == names.in_soap12) return names.code;
  }
  return std::nullopt;
}

std::string standard_name(FaultCode code, Version version) {
  const CodeNames& names = *std::ranges::find(code_names, code, &CodeNames::code);
  return "s:" + std::string(version == Version::v1_1 ? names.in_soap11 : names.in_soap12);
}

bool is_protocol_code(const QName& code) {
  return ns::is_addressing(code.ns) || ns::is_reliability(code.ns);
}

// Of WS-Security or WS-SecureConversation.
bool is_security_code(const QName& code) {
  return code.ns == ns::wsse || code.ns == "http://schemas.xmlsoap.org/ws/2005/02/sc" ||
         code.ns == "http://docs.oasis-open.org/ws-sx/ws-secureconversation/200512";
}

// Who is to blame when all that is known is a subcode.
FaultCode code_implied_by(const QName& subcode) {
  const bool blames_receiver = !is_protocol_code(subcode) || subcode.ns == ns::mc ||
                               subcode.ns == ns::netrm || subcode.name == "EndpointUnavailable";
  return blames_receiver ? FaultCode::receiver : FaultCode::sender;
}

void read_code(Element value, Fault& fault) {
  const QName code = value.resolve(value.text());
  std::string_view rest = code.name;
  const auto take_word = [&] {
    const std::string_view word = rest.substr(0, rest.find('.'));
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
    return word;
  };
  if (const auto standard = standard_code(code.ns, take_word())) {
    fault.code = *standard;
    while (!rest.empty() && fault.subcodes.size() < max_dotted_subcodes) {
      fault.subcodes.push_back({"", std::string(take_word())});
    }
  } else {
    fault.code = code_implied_by(code);
    if (!code.name.empty()) fault.subcodes.push_back(code);
  }
}

// Services use codes such as "404", which a strict reader would refuse as a qualified name.
std::string legal_name(const std::string& name) {
  const auto is_legal = [](const std::string& text) {
    return xmlValidateNCName(reinterpret_cast<const xmlChar*>(text.c_str()), 0) == 0;
  };
  if (is_legal(name)) return name;
  std::string legal = "_" + name;
  if (!is_legal(legal)) {
    std::ranges::replace_if(
        legal,
        [](char c) { return (c < '0' || c > '9') && (to_lower(c) < 'a' || to_lower(c) > 'z'); },
        '_');
  }
  return legal;
}

void append_soap11_code(std::string& out, const Fault& fault) {
  std::string dotted = standard_name(fault.code, Version::v1_1);
  if (!fault.subcodes.empty() && !fault.subcodes_in_header) {
    const QName& first = fault.subcodes.front();
    if (is_protocol_code(first) || is_security_code(first) ||
        (!first.ns.empty() && fault.code == code_implied_by(first))) {
      append_qname_element(out, "faultcode", first);
      return;
    }
    for (const QName& subcode : fault.subcodes) append(dotted, ".", legal_name(subcode.name));
  }
  append_element(out, "faultcode", dotted);
}

void append_soap12_code(std::string& out, const Fault& fault) {
  out += "<s:Code>";
  append_element(out, "s:Value", standard_name(fault.code, Version::v1_2));
  for (const QName& subcode : fault.subcodes) {
    out += "<s:Subcode>";
    append_qname_element(out, "s:Value", subcode);
  }
  for (std::size_t open = fault.subcodes.size(); open > 0; --open) out += "</s:Subcode>";
  out += "</s:Code>";
}

}  // namespace

// Children are found by their local names, since SOAP 1.1's are often qualified by mistake.
Fault read_fault(Element fault, Version version) {
  Fault result;
  const std::string_view outcome = detail_of(fault, version)
                                       .child(ns::our_faults, "Message")
                                       .child(ns::our_faults, "Outcome")
                                       .text();
  if (outcome == word_for(Outcome::unknown)) result.outcome = Outcome::unknown;
  if (outcome == word_for(Outcome::not_delivered)) result.outcome = Outcome::not_delivered;
  if (version == Version::v1_1) {
    read_code(fault.child_named("faultcode"), result);
    result.reason = fault.child_named("faultstring").text();
    return result;
  }
  const Element code = fault.child_named("Code");
  read_code(code.child_named("Value"), result);
  for (Element subcode = code.child_named("Subcode"); subcode;
       subcode = subcode.child_named("Subcode")) {
    const Element value = subcode.child_named("Value");
    if (!value.text().empty()) result.subcodes.push_back(value.resolve(value.text()));
  }
  result.reason = fault.child_named("Reason").child_named("Text").text();
  return result;
}

Element detail_of(Element fault, Version version) {
  return fault.child_named(version == Version::v1_1 ? "detail" : "Detail");
}

Element node_of(Element fault, Version version) {
  return fault.child_named(version == Version::v1_1 ? "faultactor" : "Node");
}

void append_fault(std::string& out, Version version, const Fault& fault, std::string_view node,
                  std::string_view declarations) {
  const std::string detail = fault.detail.empty() && fault.outcome != Outcome::unstated
                                 ? outcome_detail(fault.outcome)
                                 : fault.detail;
  append(out, "<s:Fault", declarations, ">");
  if (version == Version::v1_1) {
    append_soap11_code(out, fault);
    append_element(out, "faultstring", fault.reason);
    if (!node.empty()) append_element(out, "faultactor", node);
    if (!detail.empty()) append(out, "<detail>", detail, "</detail>");
  } else {
    append_soap12_code(out, fault);
    append(out, R"(<s:Reason><s:Text xml:lang="en">)", escaped(fault.reason),
           "</s:Text></s:Reason>");
    if (!node.empty()) append_element(out, "s:Node", node);
    if (!detail.empty()) append(out, "<s:Detail>", detail, "</s:Detail>");
  }
  out += "</s:Fault>";
}

Payload make_payload(Version version, const Fault& fault, std::string_view node) {
  std::string body;
  append_fault(body, version, fault, node, "");
  Payload payload = make_payload(version, body);
  if (!fault.header_blocks.empty()) {
    payload.head = Bytes(std::string(payload.head.view()) + fault.header_blocks);
  }
  return payload;
}

void append_qname_element(std::string& out, std::string_view tag, const QName& value) {
  append(out, "<", tag);
  if (!value.ns.empty()) append_binding(out, "q", value.ns);
  append(out, ">", value.ns.empty() ? "" : "q:", legal_name(value.name), "</", tag, ">");
}

}  // namespace rmproxy::soap
