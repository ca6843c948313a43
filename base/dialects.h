// The words that a policy and a message have in common. The versions' numbers are stored.
#pragma once

#include <string>

namespace rmproxy {

enum class SoapVersion { v1_1 = 11, v1_2 = 12 };
enum class AddressingVersion { v2004_08 = 2004, v2005_08 = 2005 };
enum class RmVersion { v1_0 = 10, v1_1 = 11 };
enum class Assurance { exactly_once, at_least_once, at_most_once };
enum class BindingStyle { rpc_encoded, rpc_literal, document_literal };

struct QName {
  std::string ns;
  std::string name;
  bool operator==(const QName&) const = default;
};

constexpr std::string_view to_text(RmVersion version) {
  return version == RmVersion::v1_0 ? "1.0" : "1.1";
}

constexpr std::string_view to_text(AddressingVersion version) {
  return version == AddressingVersion::v2004_08 ? "2004/08" : "2005/08";
}

constexpr std::string_view to_text(Assurance assurance) {
  if (assurance == Assurance::exactly_once) return "ExactlyOnce";
  return assurance == Assurance::at_least_once ? "AtLeastOnce" : "AtMostOnce";
}

constexpr std::string_view to_text(SoapVersion version) {
  return version == SoapVersion::v1_1 ? "1.1" : "1.2";
}

constexpr std::string_view to_text(BindingStyle style) {
  if (style == BindingStyle::document_literal) return "document-literal";
  return style == BindingStyle::rpc_encoded ? "rpc-encoded" : "rpc-literal";
}

namespace soap {
using Version = SoapVersion;
}

}  // namespace rmproxy
