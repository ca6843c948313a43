"""The service's contract in the form that WCF gives at ?singleWsdl."""

from ..envelopes import Dialect
from ..message import ORDERS, RM, WSA

# The messages of each operation, by their direction at the service.
_ONE_WAY = {"Submit": ["input"]}
_REQUEST_REPLY = _ONE_WAY | {name: ["input", "output"] for name in ("Echo", "Reject", "Logout")}
_CALLBACKS = {"Notify": ["output"], "Ask": ["output", "input"]}
_OPERATIONS = {"one-way": _ONE_WAY, "request-reply": _REQUEST_REPLY,
               "duplex": _REQUEST_REPLY | _CALLBACKS}

_RELIABILITY = {
    "1.0": f"""<wsrm:RMAssertion xmlns:wsrm="{RM["1.0"]}/policy">
      <wsrm:InactivityTimeout Milliseconds="600000"/>
      <wsrm:AcknowledgementInterval Milliseconds="200"/>
    </wsrm:RMAssertion>""",
    "1.1": """<wsrmp:RMAssertion xmlns:wsrmp="http://docs.oasis-open.org/ws-rx/wsrmp/200702"
        xmlns:netrmp="http://schemas.microsoft.com/ws-rx/wsrmp/200702">
      <wsp:Policy><wsrmp:DeliveryAssurance><wsp:Policy>
        <wsrmp:ExactlyOnce/><wsrmp:InOrder/>
      </wsp:Policy></wsrmp:DeliveryAssurance></wsp:Policy>
      <netrmp:InactivityTimeout Milliseconds="600000"/>
      <netrmp:AcknowledgementInterval Milliseconds="200"/>
    </wsrmp:RMAssertion>""",
}
_DUPLEX = """<cdp:CompositeDuplex xmlns:cdp="http://schemas.microsoft.com/net/2006/06/duplex"/>
    <ow:OneWay xmlns:ow="http://schemas.microsoft.com/ws/2005/05/routing/policy"/>"""
_ADDRESSING = {"2004/08": f'<wsap:UsingAddressing xmlns:wsap="{WSA["2004/08"]}/policy"/>',
               "2005/08": "<wsaw:UsingAddressing/>"}


def wsdl_of(contract: str, dialect: Dialect, address: str, using_session: bool,
            security: str = "", of_messages: str = "") -> str:
    elements = messages = port_type = binding = ""
    for operation, directions in _OPERATIONS[contract].items():
        abstract = concrete = ""
        for direction, name in zip(directions, (operation, f"{operation}Response")):
            callback = "Callback" * (operation in _CALLBACKS)
            message = f"IOrders_{operation}_{direction.title()}{callback}Message"
            elements += f"""
    <xs:element name="{name}"><xs:complexType><xs:sequence>
      <xs:element minOccurs="0" name="text" nillable="true" type="xs:string"/>
    </xs:sequence></xs:complexType></xs:element>"""
            messages += (f'\n  <wsdl:message name="{message}">'
                         f'<wsdl:part name="parameters" element="tns:{name}"/></wsdl:message>')
            abstract += f'<wsdl:{direction} wsaw:Action="{ORDERS}/{name}" message="tns:{message}"/>'
            concrete += (f'<wsdl:{direction}>{of_messages}<soap:body use="literal"/>'
                         f"</wsdl:{direction}>")
        ends = "true" if operation == "Logout" else "false"
        marks = f' msc:isInitiating="true" msc:isTerminating="{ends}"' * using_session
        port_type += f'\n    <wsdl:operation name="{operation}"{marks}>{abstract}</wsdl:operation>'
        binding += (f'\n    <wsdl:operation name="{operation}"><soap:operation style="document" '
                    f'soapAction="{ORDERS}/{operation}"/>{concrete}</wsdl:operation>')
    name = "WSDualHttpBinding_IOrders" if contract == "duplex" else "CustomBinding_IOrders"
    return f"""<?xml version="1.0" encoding="utf-8"?>
<wsdl:definitions name="OrdersService" targetNamespace="{ORDERS}" xmlns:tns="{ORDERS}"
    xmlns:wsdl="http://schemas.xmlsoap.org/wsdl/" xmlns:xs="http://www.w3.org/2001/XMLSchema"
    xmlns:soap="http://schemas.xmlsoap.org/wsdl/{"soap" if dialect.soap == "1.1" else "soap12"}/"
    xmlns:msc="http://schemas.microsoft.com/ws/2005/12/wsdl/contract"
    xmlns:wsa="{WSA[dialect.addressing]}" xmlns:wsaw="http://www.w3.org/2006/05/addressing/wsdl"
    xmlns:wsp="http://schemas.xmlsoap.org/ws/2004/09/policy"
    xmlns:wsu="http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-utility-1.0.xsd">
  <wsp:Policy wsu:Id="{name}_policy"><wsp:ExactlyOne><wsp:All>
    {_RELIABILITY[dialect.rm]}
    {security}
    {_DUPLEX * (contract == "duplex")}
    {_ADDRESSING[dialect.addressing]}
  </wsp:All></wsp:ExactlyOne></wsp:Policy>
  <wsdl:types><xs:schema elementFormDefault="qualified" targetNamespace="{ORDERS}">{elements}
  </xs:schema></wsdl:types>{messages}
  <wsdl:portType name="IOrders"{' msc:usingSession="true"' * using_session}>{port_type}
  </wsdl:portType>
  <wsdl:binding name="{name}" type="tns:IOrders">
    <wsp:PolicyReference URI="#{name}_policy"/>
    <soap:binding transport="http://schemas.xmlsoap.org/soap/http"/>{binding}
  </wsdl:binding>
  <wsdl:service name="OrdersService">
    <wsdl:port name="{name}" binding="tns:{name}">
      <soap:address location="{address}"/>
      <wsa:EndpointReference><wsa:Address>{address}</wsa:Address></wsa:EndpointReference>
    </wsdl:port>
  </wsdl:service>
</wsdl:definitions>
"""
