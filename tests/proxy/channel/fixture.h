// Messages and an endpoint for the stages to work on.
#pragma once

#include <gtest/gtest.h>

#include "proxy/channel/rendering.h"
#include "proxy/channel/unpacking.h"
#include "proxy/core/runtime/settings.h"
#include "proxy/security/gate.h"

namespace rmproxy::channel {

inline constexpr Instant noon{std::chrono::years(55)};
inline const http::Header xml_type{"Content-Type", "text/xml"};

inline bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

inline std::string envelope_of(const std::string& body, const std::string& header = {}) {
  return "<e:Envelope xmlns:e='http://schemas.xmlsoap.org/soap/envelope/' "
         "xmlns:a='http://www.w3.org/2005/08/addressing' "
         "xmlns:r='http://docs.oasis-open.org/ws-rx/wsrm/200702'><e:Header>" +
         header + "</e:Header><e:Body>" + body + "</e:Body></e:Envelope>";
}

inline std::string security_header(const std::string& content) {
  return "<w:Security xmlns:w='http://docs.oasis-open.org/wss/2004/01/"
         "oasis-200401-wss-wssecurity-secext-1.0.xsd'>" +
         content + "</w:Security>";
}

inline http::ReceivedRequest post(const std::string& body, http::Headers headers = {}) {
  headers.push_back(xml_type);
  return {"POST", "/orders", std::move(headers), Bytes(body), "192.0.2.7"};
}

inline core::Decoded decoded_from(const std::string& envelope) {
  return *unpack({xml_type}, Bytes(envelope), soap::Role::request, {});
}

template <typename Message>
core::Decoded read_back(const Message& message) {
  return *unpack(message.headers, Bytes(join(message.body)), soap::Role::response, {});
}

// In SOAP 1.1, with those lines of HTTP headers.
inline core::Outgoing stored(const std::string& body, const std::string& headers = {}) {
  store::Message message = core::to_stored(decoded_from(envelope_of(body)), headers);
  message.action = "urn:submit";
  message.http_status = 200;
  return core::stored_message({.soap = soap::Version::v1_1},
                              std::make_shared<const store::Message>(std::move(message)));
}

inline http::Exchanged faulted(const soap::Fault& fault) {
  const http::Response response = to_response(core::fault_message({}, fault, {}));
  return http::ReceivedResponse{response.status, response.headers, Bytes(join(response.body))};
}

inline http::Exchanged unreachable() {
  return faulted(
      {.subcodes = {{"http://www.w3.org/2005/08/addressing", "DestinationUnreachable"}}});
}

inline http::Exchanged accepted() { return http::ReceivedResponse{202}; }

inline core::EndpointSettings orders_endpoint() {
  return {.name = "orders",
          .target = std::make_shared<const Url>(*Url::parse("http://service.test/orders"))};
}

// Only "ann" may pass, with the password "hunter2".
inline std::shared_ptr<const security::Gate> gate_for(security::Scheme scheme) {
  return std::make_shared<const security::Gate>(
      security::Gate{.accounts = {{"ann", {"ann", "hunter2"}}}, .schemes = {scheme}});
}

inline http::Header basic(const std::string& user, const std::string& password) {
  return {"Authorization", security::write_basic({user, password})};
}

}  // namespace rmproxy::channel
