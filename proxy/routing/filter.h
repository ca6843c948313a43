// A subscription's filter: XPath over a message's properties and its context.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proxy/routing/properties.h"

namespace rmproxy::routing {

// All that routing knows of a message.
struct Publication {
  std::shared_ptr<const Reading> reading;
  std::string action;
  std::string source;  // The endpoint that published it.
  std::string caller;
  std::string addressee;            // If set, no other subscriber may take it.
  std::vector<std::string> passed;  // The subscribers that it has come through.

  std::optional<std::string_view> variable(std::string_view name) const;
};

bool is_context_variable(std::string_view name);

// A variable and a value that it must have, in a form that can be looked up.
struct Equality {
  std::string variable;
  bool as_number = false;  // XPath compares with 7 as a number, and with '7' as text.
  std::string value;

  static std::string normalised(std::string_view value, bool as_number);
  auto operator<=>(const Equality&) const = default;
};

class Filter {
 public:
  static Result<Filter> compile(const std::string& text);

  const std::string& text() const { return xpath_.text(); }
  std::vector<std::string> properties() const;
  // Those that hold for every message that it passes; it may demand more.
  std::vector<Equality> equalities() const;
  Result<bool> passes(const Publication& publication) const;

 private:
  explicit Filter(XPath xpath) : xpath_(std::move(xpath)) {}

  XPath xpath_;
};

}  // namespace rmproxy::routing
