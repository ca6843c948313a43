// XPath 1.0 through libxml2: expressions that are checked once, and envelopes to try them on.
//
// Threads: an XPath may be evaluated on any thread.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "proxy/soap/payload.h"

namespace rmproxy::routing {

using Namespaces = std::map<std::string, std::string, std::less<>>;  // URIs by prefix.

inline constexpr std::string_view undeclared_prefix =
    "it has a prefix that [namespaces] does not declare";

// An envelope as a tree, which costs several times as much as scanning it.
class Tree {
 public:
  explicit Tree(const soap::Payload& payload);
  ~Tree();

 private:
  friend class XPath;
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

struct Token {
  enum class Kind { variable, literal, number, function, step, symbol };
  Kind kind = Kind::symbol;
  std::string text;  // Without a variable's "$" or a literal's quotes.

  bool is(std::string_view symbol) const { return kind == Kind::symbol && text == symbol; }
};

class XPath {
 public:
  // Also refuses unknown prefixes and functions, which libxml2 would find only when it met them.
  static Result<XPath> compile(const std::string& text, const Namespaces& namespaces);

  const std::string& text() const;
  const std::vector<Token>& tokens() const;

  // The one value that it selects, starting at the Body's first element. $header is the Header.
  Result<std::string> select(const Tree& tree) const;

  // A variable that has no value is an empty node-set, so every comparison with it is false.
  using Variables = std::function<std::optional<std::string_view>(std::string_view name)>;
  Result<bool> test(const Variables& variables) const;

 private:
  struct Impl;
  explicit XPath(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<Impl> impl_;
};

// As XPath's number() reads it: NaN if it is none.
double to_number(std::string_view text);

}  // namespace rmproxy::routing
