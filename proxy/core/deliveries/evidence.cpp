#include "proxy/core/deliveries/evidence.h"

#include "proxy/routing/properties.h"
#include "proxy/soap/package.h"

namespace rmproxy::core {
namespace {

constexpr std::size_t max_attachment_digests = 100;

}  // namespace

Evidence evidence_of(const soap::Message& message, const AuditSettings& settings) {
  if (!settings.is_enabled) return {};
  const soap::Payload& payload = message.payload;
  Evidence evidence{.body = sha256_of(payload.tail.view().substr(
                        message.body_begin, message.body_end - message.body_begin))};
  if (payload.multipart_type.empty() && !settings.properties) return evidence;

  auto more = std::make_shared<Evidence::More>();
  for (const soap::Package::Part& part : soap::Package::attachments_of(payload)) {
    if (more->attachments.size() == max_attachment_digests) break;
    more->attachments.push_back(sha256_of(part.content.view()));
  }
  if (settings.properties) more->reading = settings.properties->read(message.body_element, payload);
  evidence.more = std::move(more);
  return evidence;
}

}  // namespace rmproxy::core
