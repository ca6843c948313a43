// One table of the configuration, while it is read. A key keeps the first value that it is given,
// so sources are read strongest first, and it remembers where that value came from.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "proxy/config/node.h"
#include "proxy/config/schema.h"

namespace rmproxy::config {

// Each starts with the place in the file that it is about.
struct Findings {
  std::vector<std::string> errors;
  std::vector<std::string> warnings;
};

class Table {
 public:
  // Reads `node`, whose tables named in `nested` are left to the caller.
  Table(std::string title, Schema schema, const Node& node, Findings& findings,
        const std::vector<std::string_view>& nested = {});

  // Gives `key` a value, unless it has one.
  void imply(std::string_view key, std::string text, std::string origin);

  bool has(std::string_view key) const { return given_.contains(key); }
  std::string text_of(std::string_view key) const;  // As it was given; empty if it was not.

  void refuse(std::string_view key, std::string_view cause);
  void warn(std::string_view key, std::string_view cause);
  // Refuses `key` if it is given without `needed`.
  void require_with(std::string_view key, std::string_view needed);

  const std::string& title() const { return title_; }
  void show(std::string_view prefix, std::vector<core::ShownSetting>& shown) const;

 private:
  void set(const Node& value, const std::vector<std::string_view>& nested);
  std::string finding(std::string_view key, std::string_view cause) const;

  std::string title_;
  Schema schema_;
  std::string origin_;
  Findings& findings_;
  std::map<std::string, Node, std::less<>> given_;
};

// What to tell someone who wrote `key` where only `known` keys may stand.
std::string advice_on_unknown(std::string_view key, const std::vector<std::string_view>& known);

}  // namespace rmproxy::config
