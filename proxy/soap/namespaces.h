// The XML namespaces that the proxy knows.
#pragma once

#include <string_view>

#include "base/dialects.h"

namespace rmproxy::soap::ns {

inline constexpr std::string_view soap11 = "http://schemas.xmlsoap.org/soap/envelope/";
inline constexpr std::string_view soap12 = "http://www.w3.org/2003/05/soap-envelope";
inline constexpr std::string_view wsa2004 = "http://schemas.xmlsoap.org/ws/2004/08/addressing";
inline constexpr std::string_view wsa2005 = "http://www.w3.org/2005/08/addressing";
inline constexpr std::string_view rm10 = "http://schemas.xmlsoap.org/ws/2005/02/rm";
inline constexpr std::string_view rm11 = "http://docs.oasis-open.org/ws-rx/wsrm/200702";
inline constexpr std::string_view netrm = "http://schemas.microsoft.com/ws/2006/05/rm";
inline constexpr std::string_view mc = "http://docs.oasis-open.org/ws-rx/wsmc/200702";
inline constexpr std::string_view our_faults = "urn:rmproxy:faults";
inline constexpr std::string_view wsse =
    "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd";
inline constexpr std::string_view wsu =
    "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-utility-1.0.xsd";
inline constexpr std::string_view xop = "http://www.w3.org/2004/08/xop/include";
inline constexpr std::string_view xenc = "http://www.w3.org/2001/04/xmlenc#";
inline constexpr std::string_view trust2005 = "http://schemas.xmlsoap.org/ws/2005/02/trust";
inline constexpr std::string_view trust2007 = "http://docs.oasis-open.org/ws-sx/ws-trust/200512";

constexpr std::string_view of(Version version) {
  return version == Version::v1_1 ? soap11 : soap12;
}

constexpr std::string_view of(AddressingVersion version) {
  return version == AddressingVersion::v2004_08 ? wsa2004 : wsa2005;
}

constexpr bool is_soap(std::string_view uri) { return uri == soap11 || uri == soap12; }
constexpr bool is_addressing(std::string_view uri) { return uri == wsa2005 || uri == wsa2004; }

// WS-ReliableMessaging, WCF's additions to it, and WS-MakeConnection.
constexpr bool is_reliability(std::string_view uri) {
  return uri == rm11 || uri == rm10 || uri == netrm || uri == mc;
}

}  // namespace rmproxy::soap::ns
