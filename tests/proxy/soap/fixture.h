// Builds messages for tests, and looks into results with a DOM, apart from the code under test.
#pragma once

#include <gmock/gmock.h>
#include <libxml/parser.h>
#include <libxml/xpath.h>
#include <libxml/xpathInternals.h>

#include <memory>
#include <stdexcept>
#include <string>

#include "proxy/soap/filling.h"
#include "proxy/soap/message.h"
#include "proxy/soap/namespaces.h"

namespace rmproxy::soap::fixture {

inline const std::string soap11(ns::soap11);
inline const std::string soap12(ns::soap12);
inline const std::string wsa2004(ns::wsa2004);
inline const std::string wsa2005(ns::wsa2005);
inline const std::string rm10(ns::rm10);
inline const std::string rm11(ns::rm11);

inline const std::string order = "<o:Order xmlns:o='urn:orders'>7</o:Order>";

// Binds s to SOAP, a to Addressing 2005/08, r to RM 1.1 and x to urn:x.
inline std::string envelope(const std::string& blocks, const std::string& body = order,
                            const std::string& soap = soap12) {
  return "<s:Envelope xmlns:s='" + soap + "' xmlns:a='" + wsa2005 + "' xmlns:r='" + rm11 +
         "' xmlns:x='urn:x'><s:Header>" + blocks + "</s:Header><s:Body>" + body +
         "</s:Body></s:Envelope>";
}

inline Message accepted(const std::string& body, const http::Headers& headers = {},
                        Role role = Role::request, const Limits& limits = {}) {
  auto message = read_message(headers, Bytes(body), role, limits);
  if (!message) throw std::runtime_error("refused: " + message.error().fault.reason);
  return std::move(*message);
}

inline Unreadable refused(const std::string& body, const http::Headers& headers = {},
                          const Limits& limits = {}) {
  auto message = read_message(headers, Bytes(body), Role::request, limits);
  if (message) throw std::runtime_error("accepted: " + body.substr(0, 500));
  return message.error();
}

inline std::string sent(const Payload& payload, std::string blocks = "") {
  http::Response response;
  fill(response, payload, std::move(blocks));
  return join(response.body);
}

inline std::string body_of(const Message& message) {
  return std::string(message.payload.tail.view().substr(message.body_begin,
                                                        message.body_end - message.body_begin));
}

inline std::string replaced(std::string text, const std::string& from, const std::string& to) {
  if (text.find(from) == std::string::npos) throw std::runtime_error("absent: " + from);
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

inline std::string repeated(const std::string& text, std::size_t times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

inline const xmlChar* xml_text(const std::string& text) {
  return reinterpret_cast<const xmlChar*>(text.c_str());
}

using Document = std::unique_ptr<xmlDoc, decltype(&xmlFreeDoc)>;

inline Document parsed(const std::string& xml) {
  const std::unique_ptr<xmlParserCtxt, decltype(&xmlFreeParserCtxt)> parser(xmlNewParserCtxt(),
                                                                            xmlFreeParserCtxt);
  Document document(xmlCtxtReadMemory(parser.get(), xml.data(), static_cast<int>(xml.size()),
                                      nullptr, nullptr, XML_PARSE_NONET),
                    xmlFreeDoc);
  if (!document || parser->nsWellFormed == 0) throw std::runtime_error("not well-formed: " + xml);
  return document;
}

// The string value of an XPath, with prefixes s11, s12, a04, a, r10, r and x.
inline std::string xpath(const std::string& xml, const std::string& path) {
  const Document document = parsed(xml);
  const std::unique_ptr<xmlXPathContext, decltype(&xmlXPathFreeContext)> context(
      xmlXPathNewContext(document.get()), xmlXPathFreeContext);
  for (const auto& [prefix, uri] : http::Headers{{"s11", soap11},
                                                 {"s12", soap12},
                                                 {"a04", wsa2004},
                                                 {"a", wsa2005},
                                                 {"r10", rm10},
                                                 {"r", rm11},
                                                 {"x", "urn:x"}}) {
    xmlXPathRegisterNs(context.get(), xml_text(prefix), xml_text(uri));
  }
  const std::unique_ptr<xmlXPathObject, decltype(&xmlXPathFreeObject)> value(
      xmlXPathEval(xml_text("string(" + path + ")"), context.get()), xmlXPathFreeObject);
  if (!value) throw std::runtime_error("bad XPath: " + path);
  return reinterpret_cast<const char*>(value->stringval);
}

}  // namespace rmproxy::soap::fixture
