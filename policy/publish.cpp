// Copies a WSDL and its imports, and rewrites what concerns the way to the service.
#include "policy/publish.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "policy/documents.h"
#include "policy/namespaces.h"

namespace rmproxy::policy {
namespace {

constexpr std::string_view policy_id = "rmproxy_policy";
constexpr std::string_view request_policy_id = "rmproxy_request_policy";
constexpr std::string_view response_policy_id = "rmproxy_response_policy";

std::string_view soap_namespace(std::optional<SoapVersion> version) {
  return version == SoapVersion::v1_2 ? ns::soap12 : ns::soap11;
}

bool is_wsdl(const xmlNode* root) { return xml::is(root, ns::wsdl, "definitions"); }

void erase_node(xmlNode* node) {
  xmlUnlinkNode(node);
  xmlFreeNode(node);
}

// Along with the white space that indents it.
void erase_element(xmlNode* element) {
  if (element->prev != nullptr && xmlIsBlankNode(element->prev) != 0) erase_node(element->prev);
  erase_node(element);
}

void set_attribute(xmlNode* element, const char* name, std::string_view value) {
  xmlSetProp(element, xml::chars(name), xml::chars(std::string(value).c_str()));
}

// Inserts our own well-formed `markup` before `next`, or last if that is null.
void insert(xmlNode* parent, xmlNode* next, const std::string& markup) {
  const Result<xml::Document> fragment = xml::parse(markup, "");
  xmlNode* copy = xmlDocCopyNode(xmlDocGetRootElement(fragment->get()), parent->doc, 1);
  if (next == nullptr) xmlAddChild(parent, copy);
  if (next != nullptr) xmlAddPrevSibling(next, copy);
  xmlAddNextSibling(copy, xmlNewDocText(parent->doc, xml::chars(next == nullptr ? "\n" : "\n  ")));
}

// WSDL wants extensions first, after any documentation.
void insert_extension(xmlNode* parent, const std::string& markup) {
  const std::vector<xmlNode*> children = xml::children(parent);
  const auto next = std::ranges::find_if(
      children, [](const xmlNode* child) { return !xml::is(child, ns::wsdl, "documentation"); });
  insert(parent, next == children.end() ? nullptr : *next, markup);
}

void remove_policies(xmlNode* element) {
  for (xmlAttr* attribute = element->properties; attribute != nullptr;) {
    xmlAttr* current = std::exchange(attribute, attribute->next);
    if (view(current->name) == "PolicyURIs") xmlRemoveProp(current);
  }
  for (xmlNode* child : xml::children(element)) {
    const std::string_view uri = xml::namespace_of(child);
    if (ns::is_policy(uri) || uri == ns::wsaw || xml::name_of(child) == "UsingAddressing") {
      erase_element(child);
    } else if (uri != ns::xsd) {
      remove_policies(child);
    }
  }
}

void remove_session_attributes(xmlNode* element) {
  for (xmlAttr* attribute = element->properties; attribute != nullptr;) {
    xmlAttr* current = std::exchange(attribute, attribute->next);
    if (current->ns != nullptr && view(current->ns->href) == ns::msc) xmlRemoveProp(current);
  }
}

// Puts `policy`, unless it is empty, beside `binding`, and attaches it to `subjects`.
void attach(const std::string& policy, std::string_view id, xmlNode* binding,
            const std::vector<xmlNode*>& subjects) {
  if (policy.empty() || subjects.empty()) return;
  insert_extension(binding->parent, policy);
  for (xmlNode* subject : subjects) {
    insert_extension(
        subject, fmt::format(R"(<wsp:PolicyReference xmlns:wsp="{}" URI="#{}"/>)", ns::wsp12, id));
  }
}

bool has_operation(const std::vector<Operation>& operations, std::string_view name) {
  return std::ranges::find(operations, name, &Operation::name) != operations.end();
}

class Publisher {
 public:
  Publisher(const Documents& documents, const Port& port, const Publication& publication)
      : documents_(documents), port_(port), publication_(publication) {
    // Only WSDLs and schemas: an import must not make us serve some other file.
    for (const xmlNode* root : documents.roots()) {
      std::string query;
      if (is_wsdl(root) || xml::is(root, ns::xsd, "schema")) {
        query = is_wsdl(root) ? "wsdl" : "xsd";
        if (!queries_.empty()) query += fmt::format("={}", queries_.size());
      }
      queries_.emplace(xml::location_of(root), query);
    }
  }

  Published publish() {
    Published published;
    for (const xmlNode* original : documents_.roots()) {
      const std::string& query = queries_.at(xml::location_of(original));
      if (query.empty()) continue;
      const xml::Document copy(xmlCopyDoc(original->doc, 1));
      xmlNode* root = xmlDocGetRootElement(copy.get());
      redirect_imports(root);
      if (is_wsdl(root)) rewrite_definitions(root);
      published.emplace(query, xml::serialise(copy.get()));
    }
    return published;
  }

 private:
  void redirect_imports(xmlNode* root) const {
    std::vector<Import> imports = imports_of(root);
    // Backwards, so that an import inside another is handled before that one is erased.
    std::reverse(imports.begin(), imports.end());
    for (const Import& import : imports) {
      const auto query = queries_.find(import.location);
      if (query == queries_.end()) continue;
      if (query->second.empty()) {
        erase_element(import.element);
      } else {
        set_attribute(import.element, import.attribute, publication_.address + "?" + query->second);
      }
    }
  }

  // Other ports and bindings go: a caller who used them would bypass the proxy or its policy.
  void rewrite_definitions(xmlNode* root) {
    remove_policies(root);
    const std::string target_namespace(xml::attribute(root, "targetNamespace"));
    bool is_home = false;
    for (xmlNode* element : xml::children(root)) {
      const QName name{target_namespace, std::string(xml::attribute(element, "name"))};
      const bool is_service = xml::is(element, ns::wsdl, "service");
      const bool is_binding = xml::is(element, ns::wsdl, "binding");
      const bool is_our_binding = is_binding && name == port_.binding;
      is_home =
          is_home || (port_.name.empty() ? is_our_binding : is_service && name == port_.service);
      if (is_our_binding) {
        rewrite_binding(element);
      } else if (xml::is(element, ns::wsdl, "portType")) {
        rewrite_port_type(element);
      } else if (is_service || is_binding ||
                 (xml::is(element, ns::wsdl, "import") &&
                  xml::attribute(element, "location").empty())) {
        erase_element(element);
      }
    }
    if (is_home && !std::exchange(has_service_, true)) insert(root, nullptr, service());
  }

  // What the service starts does not go to callers, and their tools would take it for a method.
  void rewrite_port_type(xmlNode* port_type) const {
    // WCF refuses a contract that demands a session if its binding gives none.
    const bool has_session = !publication_.rm_is_optional &&
                             std::ranges::any_of(publication_.alternatives, [](const Terms& terms) {
                               return terms.rm_version.has_value();
                             });
    if (!has_session) remove_session_attributes(port_type);
    for (xmlNode* operation : xml::children(port_type, ns::wsdl, "operation")) {
      if (!has_session) remove_session_attributes(operation);
      if (is_started_by_service(operation)) erase_element(operation);
    }
  }

  // A binding need not keep the order of an operation's messages, so the name decides if it can.
  bool is_callback(const xmlNode* bound) const {
    const std::string_view name = xml::attribute(bound, "name");
    return has_operation(port_.callbacks, name) &&
           (!has_operation(port_.operations, name) || is_started_by_service(bound));
  }

  void rewrite_binding(xmlNode* binding) const {
    for (xmlNode* operation : xml::children(binding, ns::wsdl, "operation")) {
      if (is_callback(operation)) erase_element(operation);
    }
    if (xmlNode* soap = xml::child(binding, soap_namespace(port_.soap), "binding")) {
      set_attribute(soap, "transport", ns::http_transport);
    }
    attach_message_policies(binding);
    attach(write_policy(publication_, policy_id), policy_id, binding, {binding});
  }

  void attach_message_policies(xmlNode* binding) const {
    std::vector<xmlNode*> requests;
    std::vector<xmlNode*> responses;
    for (const xmlNode* operation : xml::children(binding, ns::wsdl, "operation")) {
      for (xmlNode* message : xml::children(operation)) {
        if (xml::is(message, ns::wsdl, "input")) requests.push_back(message);
        if (xml::is(message, ns::wsdl, "output") || xml::is(message, ns::wsdl, "fault")) {
          responses.push_back(message);
        }
      }
    }
    const auto& [request, response] = publication_.messages;
    attach(write_message_policy(publication_, response, response_policy_id), response_policy_id,
           binding, responses);
    attach(write_message_policy(publication_, request, request_policy_id), request_policy_id,
           binding, requests);
  }

  // As WCF names its certificate.
  std::string identity() const {
    if (publication_.certificate.empty()) return {};
    return fmt::format(R"(
      <wsa:EndpointReference xmlns:wsa="http://www.w3.org/2005/08/addressing">
        <wsa:Address>{}</wsa:Address>
        <wsid:Identity xmlns:wsid="http://schemas.xmlsoap.org/ws/2006/02/addressingidentity">
          <ds:KeyInfo xmlns:ds="http://www.w3.org/2000/09/xmldsig#">
            <ds:X509Data><ds:X509Certificate>{}</ds:X509Certificate></ds:X509Data>
          </ds:KeyInfo>
        </wsid:Identity>
      </wsa:EndpointReference>)",
                       xml::escape(publication_.address), publication_.certificate);
  }

  std::string service() const {
    const std::string binding = xml::escape(port_.binding.name);
    const bool unnamed = port_.name.empty();
    const bool qualified = !port_.binding.ns.empty();
    return fmt::format(
        R"(<wsdl:service xmlns:wsdl="{}" name="{}">
    <wsdl:port xmlns{}="{}" name="{}" binding="{}{}">
      <soap:address xmlns:soap="{}" location="{}"/>{}
    </wsdl:port>
  </wsdl:service>)",
        ns::wsdl, unnamed ? binding + "Service" : xml::escape(port_.service.name),
        qualified ? ":b" : "", xml::escape(port_.binding.ns),
        unnamed ? binding + "Port" : xml::escape(port_.name), qualified ? "b:" : "", binding,
        soap_namespace(port_.soap), xml::escape(publication_.address), identity());
  }

  const Documents& documents_;
  const Port& port_;
  const Publication& publication_;
  std::map<std::string, std::string> queries_;  // By location; empty if it is not published.
  bool has_service_ = false;
};

std::string open_wsdl(const OpenContract& contract) {
  const bool document = contract.style == BindingStyle::document_literal;
  const std::string tns = xml::escape(contract.target_namespace);
  std::string body = R"(use="literal")";
  if (contract.style == BindingStyle::rpc_encoded) {
    body =
        fmt::format(R"(use="encoded" encodingStyle="{}")",
                    contract.soap == SoapVersion::v1_1 ? "http://schemas.xmlsoap.org/soap/encoding/"
                                                       : "http://www.w3.org/2003/05/soap-encoding");
  }
  if (!document) body += fmt::format(R"( namespace="{}")", tns);

  std::string elements;
  std::string messages;
  std::string abstract;
  std::string bound;
  const auto add = [&](std::string_view direction, std::string_view name) {
    if (document) elements += fmt::format(R"(<xsd:element name="{}" type="xsd:anyType"/>)", name);
    messages +=
        fmt::format("\n  <message name=\"{}\"><part name=\"body\" {}/></message>", name,
                    document ? fmt::format(R"(element="tns:{}")", name) : R"(type="xsd:anyType")");
    abstract += fmt::format(R"(<{} message="tns:{}"/>)", direction, name);
    bound += fmt::format("\n      <{0}><soap:body {1}/></{0}>", direction, body);
  };
  add("input", "Send");
  if (!contract.one_way) add("output", "SendResponse");

  return fmt::format(
      R"(<definitions xmlns="{0}" xmlns:soap="{1}" xmlns:xsd="{2}" xmlns:tns="{3}"
    targetNamespace="{3}">
  <documentation>Any Body is passed on; Send stands for the service's operations.</documentation>
  <types><xsd:schema targetNamespace="{3}">{4}</xsd:schema></types>{5}
  <portType name="Endpoint"><operation name="Send">{6}</operation></portType>
  <binding name="Proxy" type="tns:Endpoint">
    <soap:binding style="{7}"/>
    <operation name="Send">
      <soap:operation soapAction="{3}:Send"/>{8}
    </operation>
  </binding>
</definitions>)",
      ns::wsdl, soap_namespace(contract.soap), ns::xsd, tns, elements, messages, abstract,
      document ? "document" : "rpc", bound);
}

}  // namespace

Published publish(const Description& description, const Port& port,
                  const Publication& publication) {
  return Publisher(*description.documents, port, publication).publish();
}

Published publish(const OpenContract& contract, const Publication& publication) {
  const Sources sources{.load = [&](const std::string&) { return open_wsdl(contract); }};
  const Result<Description> description = read_description("generated", sources);
  return publish(*description, description->ports.front(), publication);
}

}  // namespace rmproxy::policy
