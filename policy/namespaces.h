// The namespaces of WSDL, WS-Policy and the assertions that are both read and written.
#pragma once

#include <string_view>

namespace rmproxy::policy::ns {

inline constexpr std::string_view wsdl = "http://schemas.xmlsoap.org/wsdl/";
inline constexpr std::string_view soap11 = "http://schemas.xmlsoap.org/wsdl/soap/";
inline constexpr std::string_view soap12 = "http://schemas.xmlsoap.org/wsdl/soap12/";
inline constexpr std::string_view xsd = "http://www.w3.org/2001/XMLSchema";
inline constexpr std::string_view http_transport = "http://schemas.xmlsoap.org/soap/http";

inline constexpr std::string_view wsp12 = "http://schemas.xmlsoap.org/ws/2004/09/policy";
inline constexpr std::string_view wsu =
    "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-utility-1.0.xsd";

inline constexpr std::string_view rm10 = "http://schemas.xmlsoap.org/ws/2005/02/rm/policy";
inline constexpr std::string_view rm11 = "http://docs.oasis-open.org/ws-rx/wsrmp/200702";
inline constexpr std::string_view wcf_rm11 = "http://schemas.microsoft.com/ws-rx/wsrmp/200702";
inline constexpr std::string_view msc = "http://schemas.microsoft.com/ws/2005/12/wsdl/contract";
inline constexpr std::string_view wsaw = "http://www.w3.org/2006/05/addressing/wsdl";
inline constexpr std::string_view wsap = "http://schemas.xmlsoap.org/ws/2004/08/addressing/policy";
inline constexpr std::string_view mtom =
    "http://schemas.xmlsoap.org/ws/2004/09/policy/optimizedmimeserialization";
inline constexpr std::string_view sp12 =
    "http://docs.oasis-open.org/ws-sx/ws-securitypolicy/200702";
inline constexpr std::string_view sp11 = "http://schemas.xmlsoap.org/ws/2005/07/securitypolicy";

constexpr bool is_security_policy(std::string_view uri) {
  return uri == sp12 || uri.ends_with("/securitypolicy");
}

// WS-Policy 1.2, 1.5, and the drafts that CXF and early WebLogic files use.
constexpr bool is_policy(std::string_view uri) {
  return uri == wsp12 || uri == "http://www.w3.org/ns/ws-policy" ||
         uri == "http://www.w3.org/2006/07/ws-policy" ||
         uri == "http://schemas.xmlsoap.org/ws/2002/12/policy";
}

}  // namespace rmproxy::policy::ns
