#include "proxy/soap/payload.h"

#include "base/text.h"

namespace rmproxy::soap {

Payload make_payload(Version version, std::string_view body) {
  const Bytes head(
      nullptr, version == Version::v1_1
                   ? R"(<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Header>)"
                   : R"(<s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope"><s:Header>)");
  if (body.empty()) return {version, {}, head, Bytes(nullptr, "</s:Header><s:Body/></s:Envelope>")};
  std::string tail;
  append(tail, "</s:Header><s:Body>", body, "</s:Body></s:Envelope>");
  return {version, {}, head, Bytes(std::move(tail))};
}

}  // namespace rmproxy::soap
