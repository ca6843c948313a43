// Published WSDLs, checked by reading them back as a caller would.
#include "policy/publish.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "policy/choice.h"
#include "tests/policy/samples.h"

namespace rmproxy::policy {
namespace {

using namespace samples;
using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Key;
using testing::Not;

const std::string address = "http://proxy.example/a&b";

const Terms rm11{.reliable = true,
                 .rm_version = RmVersion::v1_1,
                 .addressing = AddressingVersion::v2005_08,
                 .inactivity_timeout = 4min,
                 .acknowledgement_interval = 200ms,
                 .assurance = Assurance::exactly_once,
                 .in_order = true};

const Terms rm10{.reliable = true,
                 .rm_version = RmVersion::v1_0,
                 .addressing = AddressingVersion::v2004_08,
                 .inactivity_timeout = 4min,
                 .base_retransmission_interval = 3s,
                 .acknowledgement_interval = 200ms,
                 .exponential_backoff = true,
                 .mtom = true,
                 .security = {.https = true,
                              .http_basic = true,
                              .username_token = UsernameToken::digest,
                              .timestamp = true}};

Port read_back(const Published& published) {
  Library library;
  for (const auto& [query, text] : published) library.files[address + "?" + query] = text;
  const Description description = library.read(address + "?wsdl");
  EXPECT_THAT(description.missing, IsEmpty());
  EXPECT_EQ(description.ports.size(), 1U);
  EXPECT_THAT(description.ports.at(0).errors, IsEmpty());
  EXPECT_EQ(description.ports.at(0).address, address);
  return description.ports.at(0);
}

Published published_from(const Description& description, const Publication& publication) {
  return publish(description, description.ports.back(), publication);
}

// Less the second reading that a TransportBinding gets, as message security with no keys.
std::vector<Terms> unsigned_alternatives(Port port) {
  for (Terms& terms : port.alternatives) {
    EXPECT_EQ(terms.protection(), nullptr);
    terms.message = {};
  }
  return port.alternatives;
}

TEST(Publish, PutsOurPolicyInPlaceOfTheServices) {
  const Description shop = read(Shop{.binding = in_policy("<x:Magic/>")}.wsdl());
  const Port port = read_back(published_from(shop, {address, {rm11, rm10}}));
  EXPECT_EQ(port.label, "Shops/Main");
  EXPECT_EQ(port.operations.size(), 2U);
  EXPECT_THAT(unsigned_alternatives(port), ElementsAre(rm11, rm10));
}

TEST(Publish, CanMakeRmOptional) {
  const Port port = read_back(published_from(read(Shop{}.wsdl()), {address, {rm11}, true}));
  EXPECT_EQ(rm_use(port.alternatives), RmUse::optional);
  EXPECT_THAT(port.alternatives, testing::Contains(Terms{}));
}

TEST(Publish, LeavesPlainCallersNoPolicyAndNoOtherAddress) {
  const Shop shop{.top = "<wsp:UsingPolicy/>" + in_policy("<rm10:RMAssertion/>"),
                  .submit = in_policy("<sap:enableWSRM>true</sap:enableWSRM>"),
                  .binding = "<wsaw:UsingAddressing/>",
                  .service =
                      "<port name='Other' binding='t:ShopSoap'>"
                      "<soap12:address location='http://127.0.0.1:9000/other'/></port>",
                  .port = "<x:EndpointReference>http://127.0.0.1:9000/shop</x:EndpointReference>"};
  const Published published = published_from(read(shop.wsdl()), {address, {Terms{}}});
  EXPECT_THAT(read_back(published).alternatives, ElementsAre(Terms{}));
  for (const char* gone : {"<wsp:", "<wsaw:", "<sap:", "127.0.0.1"}) {
    EXPECT_THAT(published.at("wsdl"), Not(HasSubstr(gone)));
  }
}

TEST(Publish, ServesImportsFromOurAddressButNoOtherFile) {
  const Shop shop;
  const auto schema = [](const std::string& content) {
    return "<schema xmlns='http://www.w3.org/2001/XMLSchema'>" + content + "</schema>";
  };
  Library library{
      {{"main.wsdl",
        definitions("<import location='b/types.wsdl'/><import location='secret.xml'/>" +
                    shop.implementation())},
       {"b/types.wsdl", definitions("<types>" + schema("<import schemaLocation='one.xsd'/>") +
                                    "</types>" + shop.interface())},
       {"b/one.xsd", schema("<include schemaLocation='../two.xsd'/>")},
       {"two.xsd",
        "<?xml version='1.0' encoding='ISO-8859-1'?>" + schema("<element name='\xE9'/>")},
       {"secret.xml", "<password/>"}}};
  const Published published = published_from(library.read("main.wsdl"), {address, {rm11}});
  EXPECT_THAT(published, ElementsAre(Key("wsdl"), Key("wsdl=1"), Key("xsd=3"), Key("xsd=4")));
  EXPECT_THAT(published.at("xsd=4"), HasSubstr("name=\"é\""));
  EXPECT_EQ(read_back(published).operations.size(), 2U);
}

TEST(Publish, GivesABindingWithNoPortAService) {
  std::string wsdl = Shop{}.wsdl();
  wsdl.erase(wsdl.find("<service"), wsdl.find("</definitions>") - wsdl.find("<service"));
  EXPECT_EQ(read_back(published_from(read(wsdl), {address})).label, "ShopSoapService/ShopSoapPort");
}

TEST(Publish, GeneratesAContractInEachStyle) {
  for (const BindingStyle style :
       {BindingStyle::rpc_encoded, BindingStyle::rpc_literal, BindingStyle::document_literal}) {
    const bool one_way = style == BindingStyle::rpc_literal;
    const Port port =
        read_back(publish({"urn:e", SoapVersion::v1_2, style, one_way}, {address, {rm10}}));
    EXPECT_EQ(port.style, style);
    EXPECT_EQ(port.soap, SoapVersion::v1_2);
    EXPECT_EQ(port.operations.at(0).input, (QName{"urn:e", "Send"}));
    EXPECT_EQ(port.operations.at(0).one_way, one_way);
    EXPECT_THAT(unsigned_alternatives(port), ElementsAre(rm10));
  }
}

TEST(Publish, LeavesOutWhatTheServiceStarts) {
  const Published published = published_from(read(duplex_shop()), {address, {Terms{}}});
  EXPECT_EQ(read_back(published).operations.size(), 2U);
  EXPECT_THAT(published.at("wsdl"), Not(testing::ContainsRegex("Shipped|Confirm")));
}

TEST(Publish, DemandsASessionOnlyOfCallersThatHaveOne) {
  const Description shop = read(duplex_shop());
  EXPECT_TRUE(read_back(published_from(shop, {address, {rm11}})).uses_session);
  const Port plain = read_back(published_from(shop, {address, {Terms{}}}));
  EXPECT_FALSE(plain.uses_session);
  EXPECT_FALSE(plain.operations.at(1).ends_session);
}

}  // namespace
}  // namespace rmproxy::policy
