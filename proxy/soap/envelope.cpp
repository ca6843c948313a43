#include "proxy/soap/envelope.h"

#include "proxy/soap/namespaces.h"

namespace rmproxy::soap {

Element Envelope::header() const { return root().child(ns::of(version), "Header"); }
Element Envelope::body() const { return root().child(ns::of(version), "Body"); }
Element Envelope::fault() const { return body().child(ns::of(version), "Fault"); }

Audience audience_of(Element block, Version version) {
  const std::string_view role =
      block.attribute(ns::of(version), role_attribute(version)).value_or("");
  if (role.empty() || role == "http://www.w3.org/2003/05/soap-envelope/role/ultimateReceiver") {
    return Audience::ultimate_receiver;
  }
  return role == next_role(version) ? Audience::next : Audience::other;
}

bool is_mandatory(Element block, Version version) {
  // A value that is no boolean must not make a block optional.
  const std::string_view value = block.attribute(ns::of(version), "mustUnderstand").value_or("0");
  return value != "0" && value != "false";
}

std::string_view role_attribute(Version version) {
  return version == Version::v1_1 ? "actor" : "role";
}

std::string_view next_role(Version version) {
  return version == Version::v1_1 ? "http://schemas.xmlsoap.org/soap/actor/next"
                                  : "http://www.w3.org/2003/05/soap-envelope/role/next";
}

std::string_view mandatory_attributes(Version version) {
  return version == Version::v1_1
             ? R"( xmlns:s="http://schemas.xmlsoap.org/soap/envelope/" s:mustUnderstand="1")"
             : R"( xmlns:s="http://www.w3.org/2003/05/soap-envelope" s:mustUnderstand="1")";
}

}  // namespace rmproxy::soap
