// libFuzzer target: whatever is read can be sent on, converted and read again with the same Body,
// and whatever is refused gets a readable fault.
//
// The first byte chooses the HTTP headers; the rest is the body.

#include <array>
#include <cstdint>
#include <cstdlib>

#include "proxy/soap/fault_xml.h"
#include "proxy/soap/filling.h"
#include "proxy/soap/message.h"
#include "proxy/soap/namespaces.h"
#include "proxy/soap/renewal.h"

namespace rmproxy::soap {
namespace {

void require(bool condition) {
  if (!condition) std::abort();
}

http::Headers headers_for(std::uint8_t choice) {
  static const std::array<http::Header, 6> choices{{
      {"Content-Type", "text/xml"},
      {"Content-Type", "application/soap+xml; charset=utf-8; action=\"urn:do\""},
      {"Content-Type", "text/xml; charset=iso-8859-1"},
      {"Content-Type", "multipart/related; boundary=b"},
      {"Content-Type",
       "multipart/related; boundary=b; start=\"<r>\"; type=\"application/xop+xml\""},
      {"Content-Encoding", "deflate"},
  }};
  return {choices.at(choice % choices.size())};
}

Message sent_and_read(const Payload& payload, const FreshCredentials& fresh = {}) {
  std::string blocks;
  write_addressing(blocks, payload.version, {.action = "urn:again"});
  http::Response response;
  fill(response, payload, std::move(blocks));
  renew_credentials(response.headers, response.body, fresh);
  auto message = read_message(response.headers, Bytes(join(response.body)), Role::response, {});
  require(message && message->action == "urn:again");
  return std::move(*message);
}

std::string_view body_of(const Message& message) {
  return message.payload.tail.view().substr(message.body_begin,
                                            message.body_end - message.body_begin);
}

void check(const http::Headers& headers, const Bytes& body) {
  auto message = read_message(headers, body, Role::request, {1 << 18, 1 << 16, 64});
  if (!message) {
    const Unreadable& problem = message.error();
    require(sent_and_read(make_payload(problem.version, problem.fault, "")).fault.has_value());
    return;
  }
  const std::string token = "<UsernameToken xmlns=\"" + std::string(ns::wsse) + "\"/>";
  const Message renewed = sent_and_read(message->payload, {.token = token});
  require(body_of(renewed) == body_of(*message) && renewed.security && renewed.security->token);

  remove_credentials(*message);
  require(body_of(sent_and_read(message->payload)) == body_of(*message));

  const Version other = message->payload.version == Version::v1_1 ? Version::v1_2 : Version::v1_1;
  if (const Result<Payload> converted = convert(message->payload, other)) {
    const Message again = sent_and_read(*converted);
    require(message->fault ? again.fault.has_value() : body_of(again) == body_of(*message));
  }
}

}  // namespace
}  // namespace rmproxy::soap

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return 0;
  rmproxy::soap::check(rmproxy::soap::headers_for(data[0]),
                       rmproxy::Bytes(std::string(data + 1, data + size)));
  return 0;
}
