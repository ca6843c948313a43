// A few conveniences over libxml2's tree. Views last as long as their document.
//
// Promise: no entity is expanded, and nothing but the given bytes is read.
#pragma once

#include <libxml/tree.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/text.h"

namespace rmproxy::policy::xml {

struct FreeDocument {
  void operator()(xmlDoc* document) const { xmlFreeDoc(document); }
};
using Document = std::unique_ptr<xmlDoc, FreeDocument>;

// `location` is for messages, and is what location_of() gives for the document's nodes.
Result<Document> parse(std::string_view bytes, const std::string& location);
std::string serialise(xmlDoc* document);         // As UTF-8.
std::string standalone(const xmlNode* element);  // It declares the namespaces of its names.

std::string take(void* text);  // Copies and frees what libxml2 has allocated.
const xmlChar* chars(const char* text);

std::string location_of(const xmlNode* node);
std::string place_of(const xmlNode* node);  // "location:line".

// Each takes null for an element that has nothing.
std::string_view name_of(const xmlNode* element);
std::string_view namespace_of(const xmlNode* element);
bool is(const xmlNode* element, std::string_view ns, std::string_view name);
std::string_view text_of(const xmlNode* element);                           // Trimmed.
std::string_view attribute(const xmlNode* element, std::string_view name);  // In any namespace.
std::vector<xmlNode*> children(const xmlNode* element);
std::vector<xmlNode*> children(const xmlNode* element, std::string_view ns, std::string_view name);
xmlNode* child(const xmlNode* element, std::string_view ns, std::string_view name);
std::vector<xmlNode*> descendants(const xmlNode* element);  // In document order.

std::string escape(const std::string& text);  // For content, or a value in double quotes.

}  // namespace rmproxy::policy::xml
