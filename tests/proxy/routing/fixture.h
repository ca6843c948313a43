// Properties and messages in the namespace of the example orders service.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <stdexcept>
#include <string>

#include "proxy/routing/correlation_set.h"
#include "proxy/soap/message.h"

namespace rmproxy::routing {

using testing::HasSubstr;

inline const Namespaces namespaces = {{"o", "urn:example:orders"}};

template <typename T>
T value_of(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  return std::move(*result);
}

inline std::string type(const std::string& name) { return "urn:example:orders#" + name; }

inline XPath xpath(const std::string& text) { return value_of(XPath::compile(text, namespaces)); }

inline std::string envelope(const std::string& body, const std::string& header = "") {
  return "<e:Envelope xmlns:e='http://schemas.xmlsoap.org/soap/envelope/' "
         "xmlns='urn:example:orders'>" +
         (header.empty() ? "" : "<e:Header>" + header + "</e:Header>") + "<e:Body> " + body +
         "</e:Body></e:Envelope>";
}

inline Reading read(const Properties& properties, const std::string& content,
                    const std::string& content_type = "text/xml") {
  const auto message =
      soap::read_message({{"Content-Type", content_type}}, Bytes(content), soap::Role::request, {});
  if (!message) throw std::runtime_error(message.error().fault.reason);
  return *properties.read(message->body_element, message->payload);
}

}  // namespace rmproxy::routing
