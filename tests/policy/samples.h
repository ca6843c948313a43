// Small WSDLs and policies, and a way to read them from memory.
#pragma once

#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "policy/description.h"

namespace rmproxy::policy::samples {

inline const std::string prefixes = R"(
    xmlns:wsp="http://www.w3.org/ns/ws-policy"
    xmlns:wsu="http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-utility-1.0.xsd"
    xmlns:rm10="http://schemas.xmlsoap.org/ws/2005/02/rm/policy"
    xmlns:rm11="http://docs.oasis-open.org/ws-rx/wsrmp/200702"
    xmlns:wsam="http://www.w3.org/2007/05/addressing/metadata"
    xmlns:wsaw="http://www.w3.org/2006/05/addressing/wsdl"
    xmlns:wsap="http://schemas.xmlsoap.org/ws/2004/08/addressing/policy"
    xmlns:sp="http://docs.oasis-open.org/ws-sx/ws-securitypolicy/200702"
    xmlns:sap="http://www.sap.com/NW05/soap/features/wsrm/"
    xmlns:x="urn:unknown")";

inline std::string policy_file(const std::string& assertions) {
  return "<wsp:Policy" + prefixes + ">" + assertions + "</wsp:Policy>";
}

inline std::string in_policy(const std::string& assertions) {
  return "<wsp:Policy>" + assertions + "</wsp:Policy>";
}

inline std::string definitions(const std::string& content) {
  return R"(<definitions xmlns="http://schemas.xmlsoap.org/wsdl/" targetNamespace="urn:shop"
      xmlns:t="urn:shop" xmlns:xsd="http://www.w3.org/2001/XMLSchema"
      xmlns:soap="http://schemas.xmlsoap.org/wsdl/soap/"
      xmlns:soap12="http://schemas.xmlsoap.org/wsdl/soap12/")" +
         prefixes + ">" + content + "</definitions>";
}

// A one-way Submit and a request-reply Quote. Each field is markup to put in that element.
struct Shop {
  std::string top;
  std::string port_type;
  std::string submit;
  std::string binding;
  std::string quote_input;
  std::string service;
  std::string port;
  std::string address = "http://127.0.0.1:9000/shop";

  std::string interface() const {
    return R"(<message name="Order"><part name="p" element="t:Order"/></message>
      <message name="Ask"><part name="h" element="t:Login"/><part name="p" element="t:Ask"/></message>
      <message name="Price"><part name="p" element="t:Price"/></message>
      <portType name="Shop">)" +
           port_type + R"(<operation name="Submit">)" + submit +
           R"(<input message="t:Order"/></operation>
        <operation name="Quote"><input message="t:Ask"/><output message="t:Price"/></operation>
      </portType>)";
  }

  std::string implementation() const {
    return R"(<binding name="ShopSoap" type="t:Shop">)" + binding +
           R"(<soap12:binding transport="http://schemas.xmlsoap.org/soap/http"/>
        <operation name="Submit"><soap12:operation soapAction="urn:submit"/>
          <input><soap12:body use="literal"/></input></operation>
        <operation name="Quote"><input>)" +
           quote_input + R"(<soap12:body use="literal"/>
          <soap12:header message="t:Ask" part="h" use="literal"/></input>
          <output><soap12:body use="literal"/></output></operation>
      </binding><service name="Shops">)" +
           service + R"(<port name="Main" binding="t:ShopSoap">)" + port +
           R"(<soap12:address location=")" + address + R"("/></port></service>)";
  }

  std::string wsdl() const { return definitions(top + interface() + implementation()); }
};

// The same shop as WCF describes a duplex contract: it also starts Shipped and Confirm.
inline std::string duplex_shop() {
  std::string wsdl = Shop{.port_type = R"(
        <operation name="Shipped"><output wsaw:Action="urn:shipped" message="t:Order"/></operation>
        <operation name="Confirm"><output message="t:Price"/><input message="t:Order"/></operation>)"}
                         .wsdl();
  const auto insert_after = [&](const std::string& mark, const std::string& text) {
    wsdl.insert(wsdl.find(mark) + mark.size(), text);
  };
  insert_after("<portType", R"( msc:usingSession="true"
      xmlns:msc="http://schemas.microsoft.com/ws/2005/12/wsdl/contract")");
  insert_after(R"(<operation name="Quote")", R"( msc:isTerminating="true")");
  insert_after(R"(soap/http"/>)", R"(
        <operation name="Shipped"><soap12:operation soapAction="urn:soap-shipped"/>
          <output><soap12:body use="literal"/></output></operation>
        <operation name="Confirm"><input><soap12:body use="literal"/></input>
          <output><soap12:body use="literal"/></output></operation>)");
  return wsdl;
}

struct Library {
  std::map<std::string, std::string> files;
  std::vector<Url> allow_imports;
  std::vector<std::string> asked;

  Result<Description> try_read(const std::string& location) {
    const auto load = [this](const std::string& wanted) -> Result<std::string> {
      asked.push_back(wanted);
      if (!files.contains(wanted)) return Error{wanted + " is absent"};
      return files[wanted];
    };
    return read_description(location, {load, allow_imports});
  }

  Description read(const std::string& location) {
    const Result<Description> description = try_read(location);
    if (!description) throw std::runtime_error(description.error().message);
    return *description;
  }
};

inline Result<Description> try_read(const std::string& text) {
  return Library{{{"file.xml", text}}}.try_read("file.xml");
}

inline Description read(const std::string& text) {
  return Library{{{"file.xml", text}}}.read("file.xml");
}

inline Port port_of(const std::string& text) { return read(text).ports.at(0); }

}  // namespace rmproxy::policy::samples
