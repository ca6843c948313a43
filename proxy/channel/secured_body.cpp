#include "proxy/channel/secured_body.h"

#include "proxy/channel/unpacking.h"
#include "proxy/soap/compression.h"
#include "proxy/soap/filling.h"
#include "proxy/soap/media_type.h"
#include "proxy/soap/namespaces.h"
#include "proxy/soap/xop.h"

namespace rmproxy::channel {
namespace {

Bytes whole(const Chunks& body) { return body.size() == 1 ? body.front() : Bytes(join(body)); }

soap::Package opened(const wss::Party& party, http::Headers& headers, Chunks body,
                     std::size_t max_size) {
  const bool signs = party.protection.binding != policy::Binding::transport;
  if (signs) soap::inline_parts(headers, body);
  auto package = soap::Package::open(http::find(headers, "Content-Type"), whole(body), max_size);
  if (!package) throw wss::Refusal("{}", package.error().reason);
  if (signs &&
      (!package->attachments().empty() || soap::is_mtom(http::find(headers, "Content-Type")))) {
    throw wss::Refusal(
        "it has attachments that no signature can cover; send them as MTOM, each included in the "
        "envelope");
  }
  return std::move(*package);
}

// The HTTP body with another envelope.
Chunks repacked(const soap::Package& package, soap::Version version, const Bytes& envelope,
                http::Headers& headers, bool as_mtom) {
  soap::Payload payload = package.close(version, package.opening(version), envelope);
  if (as_mtom) payload = soap::as_mtom(std::move(payload));
  const std::string soap_action(http::find(headers, "SOAPAction"));
  const std::string action = package.action(http::find(headers, "Content-Type"));
  http::Response message{.headers = std::move(headers)};
  soap::fill(message, payload, {});
  headers = std::move(message.headers);
  soap::append_parameter(http::value_of(headers, "Content-Type"), "action", action);
  if (!soap_action.empty()) headers.push_back({"SOAPAction", soap_action});
  std::erase_if(message.body, [](const Bytes& chunk) { return chunk.empty(); });
  return std::move(message.body);
}

Bytes decompressed(http::Headers& headers, const Bytes& body, std::size_t max_size) {
  const auto plain = soap::decompress(body, http::find(headers, "Content-Encoding"), max_size);
  if (!plain) throw wss::Refusal("{}", plain.error().reason);
  return *plain;
}

}  // namespace

Result<std::monostate, wss::Unprotectable> protect_body(wss::Exchange& exchange,
                                                        http::Headers& headers, Chunks& body,
                                                        const policy::Coverage& coverage,
                                                        bool as_mtom, Instant now) try {
  const soap::Version version = soap_version_in(headers);
  const soap::Package package = opened(*exchange.party, headers, body, soap::no_limit);
  const auto envelope = wss::protect(exchange, package.envelope(), coverage, now);
  if (!envelope) return envelope.error();
  body = repacked(package, version, *envelope, headers, as_mtom);
  return {};
} catch (const wss::Refusal& refusal) {
  return wss::Unprotectable{refusal.what(), true};
}

SecuredBody::SecuredBody(const wss::Party& party, http::Headers headers, const Bytes& body,
                         const soap::Limits& limits)
    : headers_(std::move(headers)),
      limits_(limits),
      package_(opened(party, headers_, {decompressed(headers_, body, limits.max_message_size)},
                      limits.max_message_size)),
      envelope_(wss::scanned(package_.envelope(), limits)) {}

std::string_view SecuredBody::action() const {
  for (const soap::Element block : envelope_.header().children()) {
    if (soap::ns::is_addressing(block.ns()) && block.name() == "Action") return block.text();
  }
  return {};
}

Result<wss::Verified, wss::Refusal> SecuredBody::verify(wss::Exchange& exchange,
                                                        const policy::Coverage& coverage,
                                                        const wss::FindContext& find_context,
                                                        Instant now, http::Headers& headers,
                                                        Bytes& body) const {
  auto verified = wss::verify(exchange, envelope_, coverage, find_context, limits_, now);
  if (!verified) return verified;
  headers = headers_;
  body = whole(repacked(package_, envelope_.version, verified->envelope, headers, false));
  return verified;
}

}  // namespace rmproxy::channel
