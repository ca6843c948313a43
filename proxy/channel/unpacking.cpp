#include "proxy/channel/unpacking.h"

#include "proxy/rm/codec.h"

namespace rmproxy::channel {

Result<core::Decoded, soap::Unreadable> unpack(const http::Headers& headers, const Bytes& body,
                                               soap::Role role, const soap::Limits& limits) {
  Result<soap::Message, soap::Unreadable> message = soap::read_message(headers, body, role, limits);
  if (!message) return message.error();
  Result<rm::Content, soap::Fault> content = rm::read_content(*message);
  if (!content) {
    return soap::Unreadable{content.error(), message->payload.version, message->addressing.version,
                            message->addressing.message_id};
  }
  return core::Decoded{std::move(*message), std::move(*content)};
}

Unpacked unpack(http::Exchanged exchanged, const soap::Limits& limits) {
  if (!exchanged) return {.failure = exchanged.error()};
  Unpacked answer{.response = std::move(*exchanged)};
  auto& [status, headers, body] = answer.response;
  if (body.empty()) return answer;
  if (auto decoded = unpack(headers, body, soap::Role::response, limits)) {
    answer.decoded = std::move(*decoded);
    body = {};
  }
  return answer;
}

soap::Version soap_version_in(const http::Headers& headers) {
  return http::find(headers, "Content-Type").find("application/soap+xml") != std::string_view::npos
             ? soap::Version::v1_2
             : soap::Version::v1_1;
}

}  // namespace rmproxy::channel
