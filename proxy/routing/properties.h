// Properties, as in BPEL: named values that an XPath alias finds in each type of message.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/result.h"
#include "proxy/routing/xpath.h"
#include "proxy/soap/fault.h"

namespace rmproxy::routing {

// A message's type is its Body's first element, written namespace#name.
std::string type_of(const QName& element);
// Also takes prefix:name, and a bare name for an element in no namespace.
Result<std::string> parse_type(std::string_view text, const Namespaces& namespaces);

// What was found in one message.
struct Reading {
  struct Property {
    std::string name;
    Result<std::string> value;
  };
  std::string type;
  std::vector<Property> properties;  // Those that have an alias for the type.

  const Property* find(std::string_view name) const;
};

// As in order_id="42". Two such texts are equal only if their names and values are.
std::string assignment(std::string_view name, std::string_view value);

class Properties {
 public:
  Result<> add_alias(const std::string& property, const std::string& type, XPath path);

  bool has_alias(std::string_view property, const std::string& type) const;
  Properties only(const std::vector<std::string>& properties) const;

  // Makes one tree of the message, or none if there is no alias for its type.
  std::shared_ptr<const Reading> read(const QName& element, const soap::Payload& payload) const;

 private:
  struct Alias {
    std::string property;
    XPath path;
  };
  std::unordered_map<std::string, std::vector<Alias>> by_type_;
};

}  // namespace rmproxy::routing
