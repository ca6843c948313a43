// Follows imports, within the rules on where they may lead.
#include "policy/documents.h"

#include <fmt/core.h>
#include <libxml/uri.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "policy/namespaces.h"

namespace rmproxy::policy {
namespace {

std::string resolve_url(const std::string& base, const std::string& reference) {
  const std::string escaped =
      xml::take(xmlURIEscapeStr(xml::chars(reference.c_str()), xml::chars("%/:?&=;+,$[]#")));
  const std::string url =
      xml::take(xmlBuildURI(xml::chars(escaped.c_str()), xml::chars(base.c_str())));
  // Whatever a remote document names must not pass for a local file.
  return is_remote(url) ? url : "unusable://" + escaped;
}

std::string resolve_file(const std::string& base, std::string reference) {
  if (reference.starts_with("file:")) reference.erase(0, reference.starts_with("file://") ? 7 : 5);
  std::ranges::replace(reference, '\\', '/');
  const std::string path = xml::take(xmlURIUnescapeString(reference.c_str(), 0, nullptr));
  return (std::filesystem::path(base).parent_path() / path).lexically_normal().string();
}

}  // namespace

std::string resolve(const std::string& base, std::string_view reference) {
  if (is_remote(base)) return resolve_url(base, std::string(reference));
  if (is_remote(reference) && !reference.starts_with("file:")) return std::string(reference);
  return resolve_file(base, std::string(reference));
}

std::vector<Import> imports_of(const xmlNode* root) {
  std::vector<Import> imports;
  for (xmlNode* element : xml::descendants(root)) {
    const bool of_schema = xml::namespace_of(element) == ns::xsd;
    if (!of_schema && !xml::is(element, ns::wsdl, "import")) continue;
    const char* attribute = of_schema ? "schemaLocation" : "location";
    const std::string_view reference = xml::attribute(element, attribute);
    const std::string_view name = xml::name_of(element);
    if (!reference.empty() && (name == "import" || name == "include" || name == "redefine")) {
      imports.push_back({element, attribute, resolve(xml::location_of(root), reference)});
    }
  }
  return imports;
}

Documents::Documents(std::string first, Sources sources)
    : first_(std::move(first)), sources_(std::move(sources)) {
  if (!is_remote(first_)) first_ = std::filesystem::path(first_).lexically_normal().string();
}

Result<> Documents::open_all() {
  if (const auto first = open(first_); !first) return first.error();
  std::set<std::string> seen{first_};
  // NOLINTNEXTLINE(modernize-loop-convert): open() adds to roots_.
  for (std::size_t i = 0; i < roots_.size(); ++i) {
    for (const Import& import : imports_of(roots_[i])) {
      if (!seen.insert(import.location).second) continue;
      if (seen.size() > max_count) {
        return Error{fmt::format("{} imports more than {} documents", first_, max_count)};
      }
      if (const auto root = open(import.location); !root) {
        missing_.push_back(fmt::format("{}: import not read: {}", xml::place_of(import.element),
                                       root.error().message));
      }
    }
  }
  note_unlocated_imports();
  return {};
}

// WCF writes these when it exports a contract, leaving the reader to find it by its namespace.
void Documents::note_unlocated_imports() {
  std::set<std::string_view> namespaces;
  for (const xmlNode* root : roots_) namespaces.insert(xml::attribute(root, "targetNamespace"));
  for (const xmlNode* root : roots_) {
    for (const xmlNode* import : xml::children(root, ns::wsdl, "import")) {
      if (xml::attribute(import, "location").empty() &&
          !namespaces.contains(xml::attribute(import, "namespace"))) {
        missing_.push_back(xml::place_of(import) + ": import not read: it has no location");
      }
    }
  }
}

Result<const xmlNode*> Documents::open(const std::string& location) {
  auto entry = loaded_.find(location);
  if (entry == loaded_.end()) {
    entry = loaded_.emplace(location, load(location)).first;
    if (entry->second) roots_.push_back(xmlDocGetRootElement(entry->second->get()));
  }
  if (!entry->second) return entry->second.error();
  return xmlDocGetRootElement(entry->second->get());
}

Result<> Documents::permit(const std::string& location) const {
  if (loaded_.size() >= max_count || total_size_ > max_total_size) {
    return Error{fmt::format("{} is past the limit of {} documents or {} MiB", location, max_count,
                             max_total_size >> 20)};
  }
  if (!is_remote(location)) return {};
  const Result<Url> url = Url::parse(location);
  if (!url) return url.error();
  const Result<Url> home = Url::parse(first_);
  if (home && home->tls == url->tls && home->authority == url->authority) return {};
  const auto covers = [&](const Url& allowed) { return allowed.covers(*url); };
  if (std::ranges::any_of(sources_.allow_imports, covers)) return {};
  return Error{fmt::format("{} is on another host, and allow_imports does not cover it", location)};
}

Result<xml::Document> Documents::load(const std::string& location) {
  if (const Result<> permitted = permit(location); !permitted) return permitted.error();
  const Result<std::string> bytes = sources_.load(location);
  if (!bytes) return bytes.error();
  total_size_ += bytes->size();

  Result<xml::Document> document = xml::parse(*bytes, location);
  if (!document) return document;
  // The W3C's own schemas declare entities, and nothing that we read in a schema uses them.
  const xmlDtd* dtd = (*document)->intSubset;
  if (dtd != nullptr && dtd->entities != nullptr &&
      !xml::is(xmlDocGetRootElement(document->get()), ns::xsd, "schema")) {
    return Error{location + " declares entities in a DOCTYPE; write their text in their place"};
  }
  return document;
}

bool is_started_by_service(const xmlNode* operation) {
  for (const xmlNode* child : xml::children(operation)) {
    if (xml::is(child, ns::wsdl, "input")) return false;
    if (xml::is(child, ns::wsdl, "output")) return true;
  }
  return false;
}

}  // namespace rmproxy::policy
