// The WSDL's address may be the service's own, behind TLS offload or a port mapping. It may as well
// be a placeholder or another environment's. Only the service knows, so both stay candidates.
#include "proxy/config/addressee.h"

#include <utility>

namespace rmproxy::config {
namespace {

bool has_same_scheme_and_port(const Url& one, const Url& other) {
  return one.tls == other.tls && one.port == other.port;
}

// Whether the target itself says that it is at this path, but by another scheme or port.
bool is_mapped(const Url& target, const Url& address, const std::string& wsdl) {
  const Result<Url> source = Url::parse(wsdl);
  return source && source->host == target.host && has_same_scheme_and_port(*source, target) &&
         address.path() == target.path() && !has_same_scheme_and_port(address, target);
}

}  // namespace

void settle_addressee(EndpointDraft& draft, const std::string& address) {
  core::EndpointSettings& settings = draft.settings;
  const Result<Url> own = Url::parse(encode_path(address));
  if (!settings.to.empty() || !settings.target || !own || own->text == settings.target->text)
    return;
  settings.to = settings.target->text;
  settings.other_to = own->text;
  if (is_mapped(*settings.target, *own, draft.wsdl)) std::swap(settings.to, settings.other_to);
}

}  // namespace rmproxy::config
