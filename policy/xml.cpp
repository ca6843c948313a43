// Parsing, walking and writing XML with libxml2.
#include "policy/xml.h"

#include <fmt/core.h>
#include <libxml/entities.h>
#include <libxml/parser.h>

#include <limits>

namespace rmproxy::policy::xml {
namespace {

std::string_view first_text(const xmlNode* first) {
  for (const xmlNode* node = first; node != nullptr; node = node->next) {
    if (node->type != XML_TEXT_NODE) continue;
    if (const std::string_view text = trim(view(node->content)); !text.empty()) return text;
  }
  return {};
}

void collect_descendants(const xmlNode* element, std::vector<xmlNode*>& found) {
  for (xmlNode* each : children(element)) {
    found.push_back(each);
    collect_descendants(each, found);
  }
}

// Later errors follow from the first. A namespace name that is not a URI does no harm.
void keep_first_error(void* context, xmlError* error) {
  auto& first = *static_cast<std::string*>(context);
  const bool counts =
      error->level == XML_ERR_FATAL || error->code == XML_NS_ERR_UNDEFINED_NAMESPACE;
  if (!counts || error->ctxt == nullptr || !first.empty()) return;
  first = fmt::format("{}: {}", error->line, trim(error->message));
}

}  // namespace

Result<Document> parse(std::string_view bytes, const std::string& location) {
  if (bytes.empty()) return Error{location + " is empty"};
  if (bytes.size() > std::numeric_limits<int>::max()) return Error{location + " is too large"};

  std::string error;
  xmlSetStructuredErrorFunc(&error, keep_first_error);
  Document document(xmlReadMemory(bytes.data(), static_cast<int>(bytes.size()), nullptr, nullptr,
                                  XML_PARSE_NONET | XML_PARSE_NOCDATA | XML_PARSE_BIG_LINES));
  xmlSetStructuredErrorFunc(nullptr, nullptr);
  if (!document || !error.empty()) {
    return Error{fmt::format("{}:{} (not well-formed XML)", location, error)};
  }
  document->URL = xmlStrdup(chars(location.c_str()));
  return document;
}

std::string serialise(xmlDoc* document) {
  xmlChar* text = nullptr;
  int size = 0;
  xmlDocDumpMemoryEnc(document, &text, &size, "UTF-8");
  return take(text);
}

std::string standalone(const xmlNode* element) {
  const Document own(xmlNewDoc(nullptr));
  xmlDocSetRootElement(own.get(), xmlDocCopyNode(const_cast<xmlNode*>(element), own.get(), 1));
  const std::string text = serialise(own.get());
  return std::string(trim(std::string_view(text).substr(text.find("?>") + 2)));
}

std::string take(void* text) {
  const std::unique_ptr<void, xmlFreeFunc> owner(text, xmlFree);
  return std::string(view(static_cast<const xmlChar*>(text)));
}

const xmlChar* chars(const char* text) { return reinterpret_cast<const xmlChar*>(text); }

std::string location_of(const xmlNode* node) { return std::string(view(node->doc->URL)); }

std::string place_of(const xmlNode* node) {
  return fmt::format("{}:{}", location_of(node), xmlGetLineNo(node));
}

std::string_view name_of(const xmlNode* element) {
  return element == nullptr ? "" : view(element->name);
}

std::string_view namespace_of(const xmlNode* element) {
  return element == nullptr || element->ns == nullptr ? "" : view(element->ns->href);
}

bool is(const xmlNode* element, std::string_view ns, std::string_view name) {
  return name_of(element) == name && namespace_of(element) == ns;
}

std::string_view text_of(const xmlNode* element) {
  return element == nullptr ? "" : first_text(element->children);
}

std::string_view attribute(const xmlNode* element, std::string_view name) {
  if (element == nullptr) return {};
  for (const xmlAttr* each = element->properties; each != nullptr; each = each->next) {
    if (view(each->name) == name) return first_text(each->children);
  }
  return {};
}

std::vector<xmlNode*> children(const xmlNode* element) {
  std::vector<xmlNode*> found;
  if (element == nullptr) return found;
  for (xmlNode* node = element->children; node != nullptr; node = node->next) {
    if (node->type == XML_ELEMENT_NODE) found.push_back(node);
  }
  return found;
}

std::vector<xmlNode*> children(const xmlNode* element, std::string_view ns, std::string_view name) {
  std::vector<xmlNode*> found = children(element);
  std::erase_if(found, [&](const xmlNode* each) { return !is(each, ns, name); });
  return found;
}

xmlNode* child(const xmlNode* element, std::string_view ns, std::string_view name) {
  const std::vector<xmlNode*> found = children(element, ns, name);
  return found.empty() ? nullptr : found.front();
}

std::vector<xmlNode*> descendants(const xmlNode* element) {
  std::vector<xmlNode*> found;
  collect_descendants(element, found);
  return found;
}

std::string escape(const std::string& text) {
  return take(xmlEncodeSpecialChars(nullptr, chars(text.c_str())));
}

}  // namespace rmproxy::policy::xml
