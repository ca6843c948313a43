// Walks a WSDL from its services down to its messages, gathering the policy of each subject.
#include "policy/description.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <map>
#include <sstream>
#include <utility>

#include "policy/assertions.h"
#include "policy/documents.h"
#include "policy/namespaces.h"
#include "policy/normal_form.h"

namespace rmproxy::policy {
namespace {

using Elements = std::vector<const xmlNode*>;

// What WSDL calls an operation's messages depends on who starts it.
struct Direction {
  const char* request;
  const char* reply;
  const char* suffix;  // Of the default name of a request that has a reply.
  std::vector<Operation> Port::*list;
};
constexpr Direction from_caller{"input", "output", "Request", &Port::operations};
constexpr Direction from_service{"output", "input", "Solicit", &Port::callbacks};

const xmlNode* wsdl_child(const xmlNode* parent, std::string_view name) {
  return xml::child(parent, ns::wsdl, name);
}

bool is_soap(const xmlNode* element, std::string_view name) {
  return xml::is(element, ns::soap11, name) || xml::is(element, ns::soap12, name);
}

// The first among `candidates`. A soap:body may lie deep inside a MIME binding.
const xmlNode* soap_element(const std::vector<xmlNode*>& candidates, std::string_view name) {
  const auto found = std::ranges::find_if(candidates, [&](auto* e) { return is_soap(e, name); });
  return found == candidates.end() ? nullptr : *found;
}

std::string name_attribute(const xmlNode* element) {
  return std::string(xml::attribute(element, "name"));
}

// Of a child of wsdl:definitions.
QName defined_name(const xmlNode* element) {
  return {std::string(xml::attribute(element->parent, "targetNamespace")), name_attribute(element)};
}

QName qname_attribute(const xmlNode* element, std::string_view attribute) {
  const std::string_view value = xml::attribute(element, attribute);
  if (value.empty()) return {};
  const std::size_t colon = value.find(':');
  const std::string prefix(colon == std::string_view::npos ? "" : value.substr(0, colon));
  const xmlNs* bound = xmlSearchNs(element->doc, const_cast<xmlNode*>(element),
                                   prefix.empty() ? nullptr : xml::chars(prefix.c_str()));
  return {std::string(bound == nullptr ? "" : view(bound->href)),
          std::string(value.substr(colon + 1))};
}

// The Action of a port type's input or output: as declared, else `given`, else WS-Addressing's
// default.
std::string action_of(const xmlNode* message, std::string_view given, const std::string& unnamed) {
  if (const auto declared = xml::attribute(message, "Action"); !declared.empty()) given = declared;
  if (!given.empty()) return std::string(given);
  const auto [ns, port_type] = defined_name(message->parent->parent);
  const std::string_view separator = ns.starts_with("urn:") ? ":" : "/";
  const std::string name = name_attribute(message);
  return fmt::format("{}{}{}{}{}", ns, ns.ends_with('/') ? "" : separator, port_type, separator,
                     name.empty() ? unnamed : name);
}

// The element of the first part that the binding puts in the Body.
QName document_element(const xmlNode* message, const xmlNode* bound_input) {
  const std::vector<xmlNode*> extensions = xml::descendants(bound_input);
  std::string listed;
  std::istringstream(std::string(xml::attribute(soap_element(extensions, "body"), "parts"))) >>
      listed;
  for (const xmlNode* part : xml::children(message, ns::wsdl, "part")) {
    const std::string name = name_attribute(part);
    const auto is_its_header = [&](const xmlNode* extension) {
      return is_soap(extension, "header") && xml::attribute(extension, "part") == name &&
             qname_attribute(extension, "message").name == name_attribute(message);
    };
    if (listed.empty() ? std::ranges::none_of(extensions, is_its_header) : name == listed) {
      return qname_attribute(part, "element");
    }
  }
  return {};
}

// The addresses and the WSDL element identifiers that a wsp:PolicyAttachment names.
std::vector<std::string_view> applies_to(const xmlNode* attachment) {
  std::vector<std::string_view> names;
  for (const xmlNode* scope : find_policy_elements(attachment, "AppliesTo")) {
    for (const xmlNode* element : xml::descendants(scope)) {
      const std::string_view text = xml::text_of(element);
      if (xml::name_of(element) == "Address") names.push_back(text);
      if (xml::name_of(element) == "URI") names.push_back(text.substr(text.find('#') + 1));
    }
  }
  return names;
}

bool has_reliable(const std::vector<Terms>& alternatives) {
  return std::ranges::any_of(alternatives, &Terms::reliable);
}

class DescriptionReader {
 public:
  explicit DescriptionReader(Documents& documents)
      : first_(documents.roots().front()), normaliser_(documents) {
    for (const xmlNode* root : documents.roots()) index(root);
  }

  Result<std::vector<Port>> read() {
    for (const xmlNode* service : services_) {
      for (const xmlNode* port : xml::children(service, ns::wsdl, "port")) read_port(service, port);
    }
    if (ports_.empty()) {
      for (const xmlNode* binding : bindings_) {
        read_binding({.label = "binding:" + name_attribute(binding)}, binding, {});
      }
    }
    if (ports_.empty()) read_policies();

    if (normaliser_.exhausted()) {
      return Error{xml::location_of(first_) + ": its policies expand beyond the limit on work"};
    }
    if (ports_.empty() && !xml::is(first_, ns::wsdl, "definitions")) {
      return Error{
          fmt::format("{} is neither a WSDL 1.1 nor a WS-Policy: its root is <{}> in \"{}\"",
                      xml::location_of(first_), xml::name_of(first_), xml::namespace_of(first_))};
    }
    return std::move(ports_);
  }

 private:
  void index(const xmlNode* root) {
    for (const xmlNode* attachment : find_policy_elements(root, "PolicyAttachment")) {
      for (const auto name : applies_to(attachment)) attachments_.emplace(name, attachment);
    }
    if (!xml::is(root, ns::wsdl, "definitions")) return;
    for (const xmlNode* element : xml::children(root)) {
      if (xml::namespace_of(element) != ns::wsdl) continue;
      const std::string kind(xml::name_of(element));
      const QName name = defined_name(element);
      definitions_.try_emplace({kind, name.name, name.ns}, element);
      if (kind == "service") services_.push_back(element);
      if (kind == "binding") bindings_.push_back(element);
    }
  }

  // What `attribute` refers to. Real files get the namespace wrong, so the name alone may do.
  const xmlNode* find(const std::string& kind, const xmlNode* from, std::string_view attribute) {
    if (from == nullptr) return nullptr;
    const QName name = qname_attribute(from, attribute);
    auto found = definitions_.find({kind, name.name, name.ns});
    if (found == definitions_.end()) found = definitions_.lower_bound({kind, name.name, ""});
    if (found != definitions_.end() && found->first[0] == kind && found->first[1] == name.name) {
      return found->second;
    }
    normaliser_.report(
        fmt::format("{}: the {} \"{}\" is not defined", xml::place_of(from), kind, name.name));
    return nullptr;
  }

  void read_policies() {
    const Elements attachments = find_policy_elements(first_, "PolicyAttachment");
    for (const xmlNode* attachment : attachments) {
      const std::vector<std::string_view> names = applies_to(attachment);
      add({.label = "policy", .address = std::string(names.empty() ? "" : names.front())},
          normaliser_.attached_to({attachment}));
    }
    if (!attachments.empty()) return;
    for (const xmlNode* policy : find_policy_elements(first_, "Policy")) {
      add({.label = "policy"}, normaliser_.normalise(policy));
    }
  }

  void read_port(const xmlNode* service, const xmlNode* element) {
    if (normaliser_.exhausted()) return;
    Port port{.service = defined_name(service), .name = name_attribute(element)};
    port.label = port.service.name + "/" + port.name;
    port.address = xml::attribute(soap_element(xml::children(element), "address"), "location");
    for (const xmlNode* part : xml::descendants(element)) {
      const std::string_view name = xml::name_of(part);
      if (name == "Spn" || name == "Upn") port.principal = xml::text_of(part);
    }
    read_binding(std::move(port), find("binding", element, "binding"), {service, element});
  }

  void read_binding(Port port, const xmlNode* binding, Elements subjects) {
    if (normaliser_.exhausted()) return;
    if (binding != nullptr) port.binding = defined_name(binding);
    const xmlNode* soap = soap_element(xml::children(binding), "binding");
    if (soap != nullptr && is_http(xml::attribute(soap, "transport"))) {
      port.soap = xml::namespace_of(soap) == ns::soap12 ? SoapVersion::v1_2 : SoapVersion::v1_1;
    } else if (soap != nullptr) {
      const std::string_view transport = xml::attribute(soap, "transport");
      port.other_transport = transport.ends_with("microsoft.com/soap/tcp") ? "net.tcp" : transport;
    }

    const xmlNode* port_type = find("portType", binding, "type");
    port.uses_session = is_true(xml::attribute(port_type, "usingSession"));
    subjects.insert(subjects.end(), {binding, port_type});
    for (const std::string& name : {port.address, "wsdl11.port(" + port.label + ")",
                                    "wsdl11.service(" + port.service.name + ")",
                                    "wsdl11.binding(" + port.binding.name + ")"}) {
      const auto [first, last] = attachments_.equal_range(name);
      for (auto each = first; each != last; ++each) subjects.push_back(each->second);
    }
    NormalForm policy = normaliser_.attached_to(subjects);

    // Where only operations have an RMAssertion, the first one speaks for the port.
    const NormalForm from_operations = read_operations(port, binding, soap, port_type);
    if (!from_operations.empty() && !has_reliable(interpret(policy, normaliser_))) {
      policy = normaliser_.merge(std::move(policy), from_operations);
    }
    add(std::move(port), policy);
  }

  static bool is_http(std::string_view transport) {
    return std::ranges::none_of(
        std::array{"jms", "JMS", "tcp", "pipe", "msmq", "smtp", "mail", "udp", "websocket"},
        [&](const char* other) { return transport.find(other) != std::string_view::npos; });
  }

  NormalForm read_operations(Port& port, const xmlNode* binding, const xmlNode* soap,
                             const xmlNode* port_type) {
    // Overloaded operations are in the same order in the binding and in the port type.
    std::multimap<std::string, const xmlNode*> unbound;
    for (const xmlNode* abstract : xml::children(port_type, ns::wsdl, "operation")) {
      unbound.emplace(name_attribute(abstract), abstract);
    }
    NormalForm first_reliable;
    for (const xmlNode* bound : xml::children(binding, ns::wsdl, "operation")) {
      const auto abstract = unbound.lower_bound(name_attribute(bound));
      if (abstract == unbound.end() || abstract->first != name_attribute(bound)) continue;
      NormalForm request = read_operation(port, unbound.extract(abstract).mapped(), bound, soap);
      if (first_reliable.empty() && !request.empty() &&
          has_reliable(port.operations.back().request)) {
        first_reliable = std::move(request);
      }
    }
    const auto is_plain = [](const Operation& each) { return !has_reliable(each.request); };
    if (!first_reliable.empty() && std::ranges::any_of(port.operations, is_plain)) {
      first_reliable.emplace_back();
    }
    return first_reliable;
  }

  // Adds the operation to `port`, and returns the policy of its request if callers start it.
  NormalForm read_operation(Port& port, const xmlNode* abstract, const xmlNode* bound,
                            const xmlNode* soap_binding) {
    const Direction& direction = is_started_by_service(abstract) ? from_service : from_caller;
    const xmlNode* input = wsdl_child(abstract, direction.request);
    const xmlNode* output = wsdl_child(abstract, direction.reply);
    if (input == nullptr) return {};
    const xmlNode* message = find("message", input, "message");
    const xmlNode* bound_input = wsdl_child(bound, direction.request);
    const xmlNode* soap = soap_element(xml::children(bound), "operation");
    const xmlNode* body = soap_element(xml::descendants(bound_input), "body");

    Operation& operation = (port.*direction.list).emplace_back();
    operation.name = name_attribute(abstract);
    operation.one_way = output == nullptr;
    operation.ends_session = is_true(xml::attribute(abstract, "isTerminating"));
    operation.soap_action = xml::attribute(soap, "soapAction");
    operation.input_action = action_of(
        input, operation.soap_action, operation.name + (operation.one_way ? "" : direction.suffix));
    if (!operation.one_way) {
      operation.output_action = action_of(output, "", operation.name + "Response");
    }

    const std::string_view style = xml::attribute(soap, "style");
    if ((style.empty() ? xml::attribute(soap_binding, "style") : style) == "rpc") {
      const bool encoded = xml::attribute(body, "use") == "encoded";
      port.style = encoded ? BindingStyle::rpc_encoded : BindingStyle::rpc_literal;
      operation.input = {std::string(xml::attribute(body, "namespace")), operation.name};
      if (operation.input.ns.empty()) operation.input.ns = defined_name(abstract->parent).ns;
    } else {
      operation.input = document_element(message, bound_input);
    }

    NormalForm request = normaliser_.attached_to({abstract, bound, message, input, bound_input});
    operation.request = interpret(request, normaliser_);
    operation.response =
        interpret(normaliser_.attached_to(answers(abstract, bound, direction.reply)), normaliser_);
    return &direction == &from_caller ? request : NormalForm();
  }

  // The subjects of an operation's reply and faults.
  Elements answers(const xmlNode* abstract, const xmlNode* bound, const char* reply) {
    Elements subjects;
    for (const std::string_view kind : {reply, "fault"}) {
      std::ranges::copy(xml::children(bound, ns::wsdl, kind), std::back_inserter(subjects));
      for (const xmlNode* answer : xml::children(abstract, ns::wsdl, kind)) {
        subjects.insert(subjects.end(), {answer, find("message", answer, "message")});
      }
    }
    return subjects;
  }

  void add(Port port, const NormalForm& policy) {
    port.alternatives = interpret(policy, normaliser_);
    port.errors = normaliser_.take_errors();
    ports_.push_back(std::move(port));
  }

  const xmlNode* first_;
  Normaliser normaliser_;
  std::map<std::array<std::string, 3>, const xmlNode*> definitions_;  // By kind, name, namespace.
  std::multimap<std::string_view, const xmlNode*> attachments_;
  Elements services_;
  Elements bindings_;
  std::vector<Port> ports_;
};

}  // namespace

Result<Description> read_description(const std::string& location, Sources sources) {
  const auto documents = std::make_shared<Documents>(location, std::move(sources));
  if (const Result<> opened = documents->open_all(); !opened) return opened.error();
  Result<std::vector<Port>> ports = DescriptionReader(*documents).read();
  if (!ports) return ports.error();
  documents->close();
  return Description{std::move(*ports), documents->missing(), documents};
}

}  // namespace rmproxy::policy
