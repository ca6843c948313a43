// A document and all that it imports or refers to, each loaded once.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "policy/sources.h"
#include "policy/xml.h"

namespace rmproxy::policy {

// An element that imports or includes another document.
struct Import {
  xmlNode* element;
  const char* attribute;  // The one that holds the location.
  std::string location;   // Absolute.
};

std::vector<Import> imports_of(const xmlNode* root);

// The absolute form of a reference made in the document at `base`.
std::string resolve(const std::string& base, std::string_view reference);

class Documents {
 public:
  static constexpr std::size_t max_count = 1000;
  static constexpr std::size_t max_total_size = 64 << 20;

  Documents(std::string first, Sources sources);

  // Loads the first document and its imports.
  Result<> open_all();
  // The root element of the document at `location`, if it may be loaded.
  Result<const xmlNode*> open(const std::string& location);
  // Lets go of the loader; nothing more is opened.
  void close() { sources_ = {}; }

  // Root elements, the first document's first.
  const std::vector<const xmlNode*>& roots() const { return roots_; }
  const std::vector<std::string>& missing() const { return missing_; }

 private:
  void note_unlocated_imports();
  Result<> permit(const std::string& location) const;
  Result<xml::Document> load(const std::string& location);

  std::string first_;
  Sources sources_;
  std::map<std::string, Result<xml::Document>> loaded_;
  std::vector<const xmlNode*> roots_;
  std::vector<std::string> missing_;
  std::size_t total_size_ = 0;
};

// Whether a wsdl:operation has its output first, as a notification or a solicit-response has.
bool is_started_by_service(const xmlNode* operation);

}  // namespace rmproxy::policy
