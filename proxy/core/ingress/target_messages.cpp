#include "proxy/core/ingress/target_messages.h"

#include "proxy/core/runtime/passed_headers.h"

namespace rmproxy::core {
namespace {

bool expects_reply(const Incoming& in, const Endpoint& listener) {
  const soap::Addressing& addressing = in.message().addressing;
  const Operation* operation = listener.operation_for(in.message());
  return !addressing.message_id.empty() && (operation == nullptr || !operation->one_way) &&
         !(addressing.reply_to && addressing.reply_to->address == soap::none_address);
}

soap::EndpointReference reply_address_of(const Incoming& in) {
  const std::optional<soap::EndpointReference>& given = in.message().addressing.reply_to;
  const bool is_usable = given && soap::kind_of(given->address) == soap::AddressKind::url &&
                         !in.check_address(given, "ReplyTo");
  return is_usable ? *given : soap::EndpointReference{in.endpoint().settings().target->text};
}

}  // namespace

Endpoint* listener_for(const Incoming& in) {
  const std::shared_ptr<const EndpointSettings>& listener = in.endpoint().settings().listener;
  if (!listener || in.message().fault || !in.message().addressing.relates_to.empty())
    return nullptr;
  return &in.runtime().endpoint(listener->name);
}

DeliveryPtr store_for_listener(Incoming& in, Endpoint& listener, InboundSequence* sequence) {
  const Recipients& parts = in.parts();
  store::Origin origin{.caller_message_id = in.spoken.message_id,
                       .caller_format = static_cast<int>(in.spoken.dialect.soap),
                       .caller_addressing = static_cast<int>(in.spoken.dialect.addressing),
                       .source = in.endpoint().name()};
  OutboundSequence* ours = nullptr;
  // Its own HTTP headers were for us, and may hold the target's secrets.
  std::string headers;
  if (sequence != nullptr) {
    sequence->deliver_to(listener);
    origin.inbound = sequence->id();
    origin.inbound_number = in.content().sequence->number;
    ours = parts.outbound.find_paired_with(sequence->id());
    if (ours != nullptr) ours->note_use();
    const std::string_view session = find_header(sequence->record().http_headers, session_header);
    if (!session.empty()) append_header(headers, session_header, session);
  }
  if (expects_reply(in, listener)) {
    soap::EndpointReference to = reply_address_of(in);
    origin.kind = Kind::request;
    origin.reply_address = std::move(to.address);
    origin.reply_parameters = std::move(to.parameter_headers);
    if (ours != nullptr) {
      origin.reply_sequence = ours->id();
      ours->expect_request();
    }
  }
  ++listener.totals.accepted;
  DeliveryPtr delivery = parts.deliveries.create(listener, std::move(origin),
                                                 to_stored(std::move(in.arrival.decoded), headers));
  if (sequence == nullptr) parts.lanes.lane_for(*delivery).append(*delivery);
  return delivery;
}

}  // namespace rmproxy::core
