// Operators, optional assertions, nesting, references and attachment.
#include "policy/normal_form.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <sstream>

#include "policy/namespaces.h"

namespace rmproxy::policy {
namespace {

constexpr std::size_t steps_to_allocate = 4;
constexpr std::size_t steps_to_dereference = 16;
constexpr std::size_t max_assertions_in_a_form = 1'000'000;

std::size_t assertions_in(const NormalForm& form) {
  std::size_t count = 0;
  for (const Alternative& alternative : form) count += alternative.size();
  return count;
}

// These two also stand directly in a binding, a port or an operation.
bool is_bare_assertion(const xmlNode* element) {
  return xml::name_of(element) == "UsingAddressing" || xml::is(element, ns::wsaw, "Anonymous");
}

}  // namespace

bool is_policy_element(const xmlNode* element, std::string_view name) {
  return xml::name_of(element) == name && ns::is_policy(xml::namespace_of(element));
}

std::vector<const xmlNode*> find_policy_elements(const xmlNode* root, std::string_view name) {
  if (is_policy_element(root, name)) return {root};
  std::vector<const xmlNode*> found;
  for (const xmlNode* child : xml::children(root)) {
    std::ranges::copy(find_policy_elements(child, name), std::back_inserter(found));
  }
  return found;
}

NormalForm Normaliser::attached_to(const std::vector<const xmlNode*>& subjects) {
  NormalForm form(1);
  std::set<const xmlNode*> merged{nullptr};  // A policy that is attached twice counts once.
  const auto attach = [&](const xmlNode* policy) {
    if (merged.insert(policy).second) form = merge(std::move(form), normalise(policy));
  };
  for (const xmlNode* subject : subjects) {
    std::istringstream uris{std::string(xml::attribute(subject, "PolicyURIs"))};
    for (std::string uri; uris >> uri;) attach(dereference(subject, uri));
    for (const xmlNode* child : xml::children(subject)) {
      spend(1);
      if (is_policy_element(child, "PolicyReference")) {
        attach(dereference(child, xml::attribute(child, "URI")));
      } else if (is_policy_element(child, "Policy") || is_bare_assertion(child)) {
        attach(child);
      }
    }
  }
  return form;
}

NormalForm Normaliser::merge(NormalForm left, const NormalForm& right) {
  if (right.size() == 1) {  // In place, so that a long list of assertions takes linear time.
    if (!spend(left.size() * (1 + right[0].size()))) return {};
    for (Alternative& each : left) each.insert(each.end(), right[0].begin(), right[0].end());
    return left;
  }
  const std::size_t count = left.size() * right.size();
  const std::size_t assertions =
      assertions_in(left) * right.size() + assertions_in(right) * left.size();
  if (count > max_alternatives || assertions > max_assertions_in_a_form) return too_many();
  if (!spend(count * steps_to_allocate + assertions)) return {};

  NormalForm product;
  product.reserve(count);
  for (const Alternative& first : left) {
    for (const Alternative& second : right) {
      Alternative& both = product.emplace_back(first);
      both.insert(both.end(), second.begin(), second.end());
    }
  }
  return product;
}

NormalForm Normaliser::expand(const xmlNode* element, std::size_t depth) {
  if (!spend(steps_to_allocate)) return {};
  if (element == nullptr) return NormalForm(1);
  if (path_.size() == max_nesting || std::ranges::count(path_, element) != 0) {
    report(fmt::format("{}: the policy {}", xml::place_of(element),
                       path_.size() == max_nesting ? "is nested too deeply" : "refers to itself"));
    return NormalForm(1);
  }
  path_.push_back(element);
  NormalForm form;
  if (is_policy_element(element, "Policy") || is_policy_element(element, "All")) {
    form = all_of(NormalForm(1), element, depth);
  } else if (is_policy_element(element, "ExactlyOne")) {
    form = one_of(element, depth);
  } else if (is_policy_element(element, "PolicyReference")) {
    form = expand(dereference(element, xml::attribute(element, "URI")), depth);
  } else {
    form = all_of({{{element, depth}}}, element, depth + 1);
  }
  if (is_true(xml::attribute(element, "Optional"))) form.emplace_back();
  if (form.size() > max_alternatives) form = too_many();
  path_.pop_back();
  return form;
}

NormalForm Normaliser::all_of(NormalForm start, const xmlNode* parent, std::size_t depth) {
  for (const xmlNode* child : xml::children(parent)) {
    start = merge(std::move(start), expand(child, depth));
  }
  return start;
}

NormalForm Normaliser::one_of(const xmlNode* parent, std::size_t depth) {
  NormalForm form;
  for (const xmlNode* child : xml::children(parent)) {
    std::ranges::move(expand(child, depth), std::back_inserter(form));
    if (form.size() > max_alternatives) break;
  }
  return form;
}

NormalForm Normaliser::too_many() {
  report(fmt::format("{}the policy is too large: its normal form may have {} alternatives",
                     path_.empty() ? "" : xml::place_of(path_.front()) + ": ", max_alternatives));
  return {};
}

const xmlNode* Normaliser::dereference(const xmlNode* from, std::string_view uri) {
  if (!spend(steps_to_dereference + uri.size())) return nullptr;
  index_new_documents();
  if (const auto named = by_name_.find(uri); named != by_name_.end()) return named->second;
  // Some files leave out the "#".
  if (const xmlNode* local = find_by_id(from->doc, uri.substr(uri.starts_with('#') ? 1 : 0))) {
    return local;
  }

  const std::string_view location = uri.substr(0, uri.find('#'));
  std::string cause = "no policy has that id";
  if (!location.empty()) {
    const auto root = documents_.open(resolve(xml::location_of(from), location));
    index_new_documents();
    if (!root) {
      cause = root.error().message;
    } else if (location == uri && is_policy_element(*root, "Policy")) {
      return *root;
    } else if (location != uri) {
      const xmlNode* policy = find_by_id((*root)->doc, uri.substr(location.size() + 1));
      if (policy != nullptr && policy->doc == (*root)->doc) return policy;
    }
  }
  report(fmt::format("{}: the policy \"{}\" was not found: {}", xml::place_of(from), uri, cause));
  return nullptr;
}

// One in `document`, else one in a document that came with it.
const xmlNode* Normaliser::find_by_id(const xmlDoc* document, std::string_view id) {
  const auto [first, last] = by_id_.equal_range(id);
  for (auto each = first; each != last && spend(1); ++each) {
    if (each->second->doc == document) return each->second;
  }
  return first == last ? nullptr : first->second;
}

void Normaliser::index_new_documents() {
  for (; indexed_ < documents_.roots().size(); ++indexed_) {
    const xmlNode* root = documents_.roots()[indexed_];
    const auto index = [this](const xmlNode* element) {
      if (!is_policy_element(element, "Policy")) return;
      for (const std::string_view id :
           {xml::attribute(element, "Id"), xml::attribute(element, "id")}) {
        if (!id.empty()) by_id_.emplace(id, element);
      }
      const std::string_view name = xml::attribute(element, "Name");
      if (!name.empty()) by_name_.emplace(name, element);
    };
    index(root);
    std::ranges::for_each(xml::descendants(root), index);
  }
}

bool Normaliser::spend(std::size_t steps) {
  spent_ += steps;
  return !exhausted();
}

std::vector<std::string> Normaliser::take_errors() {
  std::vector<std::string> errors(errors_.begin(), errors_.end());
  errors_.clear();
  return errors;
}

}  // namespace rmproxy::policy
