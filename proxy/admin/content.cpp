#include "proxy/admin/content.h"

#include <fmt/core.h>

#include "proxy/core/runtime/identifiers.h"
#include "proxy/core/runtime/outgoing.h"
#include "proxy/engine/wire.h"
#include "proxy/secrets/redaction.h"
#include "proxy/soap/media_type.h"
#include "proxy/soap/package.h"

namespace rmproxy::admin {
namespace {

http::Response file_response(store::DeliveryId id, std::string type, std::string_view extension,
                             Chunks content) {
  return {200,
          {{"Content-Type", std::move(type)},
           {"Content-Disposition",
            fmt::format("attachment; filename=\"message-{}.{}\"", core::to_string(id), extension)}},
          std::move(content)};
}

Result<soap::Message> read_mended(const soap::Payload& old, const Mending& mending,
                                  const soap::Limits& limits) {
  std::string type(soap::media_type_of(old.version));
  if (!mending.charset.empty()) soap::append_parameter(type, "charset", mending.charset);
  auto read =
      soap::read_message({{"Content-Type", type}}, mending.envelope, soap::Role::response, limits);
  if (!read)
    return Error{"the new body must be a whole SOAP envelope: " + read.error().fault.reason};
  soap::Payload& payload = read->payload;
  if (payload.version != old.version) {
    return Error{"the new envelope must be in the same version of SOAP as the old"};
  }
  if (secrets::looks_redacted(soap::envelope_of(payload)) &&
      !secrets::looks_redacted(soap::envelope_of(old))) {
    return Error{"the new envelope is from a view that hides parts of it; mend a download instead"};
  }
  const soap::Package package = soap::Package::reopen(old);
  payload = package.close(
      old.version, package.opening(old.version) + std::string(payload.head.view()), payload.tail);
  return std::move(*read);
}

}  // namespace

http::Response as_download(store::DeliveryId id, const store::Message& message, Extent extent) {
  if (!core::is_soap(message)) {
    return file_response(id, "application/octet-stream", "bin", {message.tail});
  }
  if (extent == Extent::envelope || message.content_type.empty()) {
    return file_response(id, "application/xml", "xml",
                         {Bytes(soap::envelope_of(core::payload_of(message)))});
  }
  const Bytes headers(
      fmt::format("MIME-Version: 1.0\r\nContent-Type: {}\r\n\r\n", message.content_type));
  return file_response(id, "message/rfc822", "eml", {headers, message.head, message.tail});
}

Result<store::Message> mended(const store::Message& old, const Mending& mending,
                              const soap::Limits& limits, const store::Folder& folder) {
  core::Decoded decoded{.message = {.payload = core::payload_of(old)}};
  if (!mending.envelope.empty()) {
    Result<soap::Message> read = read_mended(decoded.message.payload, mending, limits);
    if (!read) return read.error();
    decoded.message = std::move(*read);
  }
  if (Result<> spooled = engine::spool(folder, decoded); !spooled) return spooled.error();
  store::Message fresh = core::to_stored(std::move(decoded), old.http_headers);
  if (fresh.action.empty()) fresh.action = old.action;
  if (fresh.relates_to.empty()) fresh.relates_to = old.relates_to;
  return fresh;
}

}  // namespace rmproxy::admin
