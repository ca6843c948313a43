// A TOML document as a plain tree that remembers where each value stands.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace rmproxy::config {

struct Node {
  enum class Kind { scalar, list, table };
  Kind kind = Kind::table;
  std::string key;
  std::string text;            // Of a scalar, whatever its type: 1.0 and "1.0" are the same.
  std::vector<Node> children;  // In the order of the file.
  std::string origin;          // "file:line".

  // The child with this key, or an empty table.
  const Node& operator[](std::string_view child_key) const;
};

Result<Node> parse_toml(std::string_view text, const std::string& file_name);

// `text` as a TOML string, with its quotes.
std::string toml_string(std::string_view text);

}  // namespace rmproxy::config
