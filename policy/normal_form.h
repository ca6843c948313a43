// Brings WS-Policy expressions into normal form: a list of alternatives, each a list of assertions.
//
// Promise: time and memory are bounded, however the expressions multiply or refer to each other.
#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "policy/documents.h"

namespace rmproxy::policy {

// What is nested in an assertion, its policy and its parameters alike, follows it at depth + 1.
struct Assertion {
  const xmlNode* element;
  std::size_t depth;
};
using Alternative = std::vector<Assertion>;
using NormalForm = std::vector<Alternative>;

bool is_policy_element(const xmlNode* element, std::string_view name);

// The outermost elements of WS-Policy with this name, `root` included.
std::vector<const xmlNode*> find_policy_elements(const xmlNode* root, std::string_view name);

class Normaliser {
 public:
  static constexpr std::size_t max_alternatives = 4096;

  explicit Normaliser(Documents& documents) : documents_(documents) {}

  NormalForm normalise(const xmlNode* policy) { return expand(policy, 0); }
  // The merge of the policies that are attached to these elements, which may be null.
  NormalForm attached_to(const std::vector<const xmlNode*>& subjects);
  NormalForm merge(NormalForm left, const NormalForm& right);

  // Counts work against the allowance for the whole description. False once that is used up.
  bool spend(std::size_t steps);
  bool exhausted() const { return spent_ > max_steps; }

  void report(std::string error) { errors_.insert(std::move(error)); }
  std::vector<std::string> take_errors();

 private:
  static constexpr std::size_t max_steps = 16'000'000;
  static constexpr std::size_t max_nesting = 200;

  NormalForm expand(const xmlNode* element, std::size_t depth);
  NormalForm all_of(NormalForm start, const xmlNode* parent, std::size_t depth);
  NormalForm one_of(const xmlNode* parent, std::size_t depth);
  NormalForm too_many();
  const xmlNode* dereference(const xmlNode* from, std::string_view uri);
  const xmlNode* find_by_id(const xmlDoc* document, std::string_view id);
  void index_new_documents();

  Documents& documents_;
  std::size_t indexed_ = 0;
  std::multimap<std::string_view, const xmlNode*> by_id_;
  std::map<std::string_view, const xmlNode*> by_name_;
  std::vector<const xmlNode*> path_;  // The elements being expanded, outermost first.
  std::size_t spent_ = 0;
  std::set<std::string> errors_;
};

}  // namespace rmproxy::policy
