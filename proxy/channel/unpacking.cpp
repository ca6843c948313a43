#include "proxy/channel/unpacking.h"

#include "proxy/rm/codec.h"

namespace rmproxy::channel {

std::optional<soap::Unreadable> unpack_into(core::Decoded& decoded, const http::Headers& headers,
                                            const Bytes& body, soap::Role role,
                                            const soap::Limits& limits) {
  Result<soap::Message, soap::Unreadable> message = soap::read_message(headers, body, role, limits);
  if (!message) return message.error();
  Result<rm::Content, soap::Fault> content = rm::read_content(*message);
  if (!content) {
    return soap::Unreadable{content.error(), message->payload.version, message->addressing.version,
                            message->addressing.message_id};
  }
  decoded.message = std::move(*message);
  decoded.content = std::move(*content);
  return std::nullopt;
}

Result<core::Decoded, soap::Unreadable> unpack(const http::Headers& headers, const Bytes& body,
                                               soap::Role role, const soap::Limits& limits) {
  core::Decoded decoded;
  if (auto unreadable = unpack_into(decoded, headers, body, role, limits)) return *unreadable;
  return decoded;
}

Unpacked unpack(http::Exchanged exchanged, const soap::Limits& limits) {
  Unpacked answer;
  if (exchanged) {
    answer.response = std::move(*exchanged);
  } else {
    answer.failure = exchanged.error();
  }
  auto& [status, headers, body] = answer.response;
  if (body.empty()) return answer;
  if (unpack_into(answer.decoded.emplace(), headers, body, soap::Role::response, limits)) {
    answer.decoded.reset();
  } else {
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
