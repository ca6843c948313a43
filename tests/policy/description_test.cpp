// Reading a WSDL: operations, where policies attach, and where imports may lead.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "policy/choice.h"
#include "policy/report.h"
#include "tests/policy/samples.h"

namespace rmproxy::policy {
namespace {

using namespace samples;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const std::string reliable = in_policy("<rm10:RMAssertion/>");

std::string import(const std::string& location) { return "<import location='" + location + "'/>"; }

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

TEST(Description, GivesEachOperationsElementActionsAndDirection) {
  const Port port = port_of(Shop{}.wsdl());
  EXPECT_EQ(port.label, "Shops/Main");
  EXPECT_EQ(port.address, "http://127.0.0.1:9000/shop");
  EXPECT_EQ(port.soap, SoapVersion::v1_2);
  ASSERT_EQ(port.operations.size(), 2U);
  EXPECT_TRUE(port.operations[0].one_way);
  EXPECT_EQ(port.operations[0].input_action, "urn:submit");
  EXPECT_FALSE(port.operations[1].one_way);
  EXPECT_EQ(port.operations[1].input, (QName{"urn:shop", "Ask"}));  // Not the header's part.
  EXPECT_EQ(port.operations[1].input_action, "urn:shop:Shop:QuoteRequest");
  EXPECT_EQ(port.operations[1].output_action, "urn:shop:Shop:QuoteResponse");
}

TEST(Description, PrefersADeclaredActionToTheSoapAction) {
  const Port port =
      port_of(replaced(Shop{}.wsdl(), "<input ", "<input wsam:Action='urn:declared' "));
  EXPECT_EQ(port.operations[0].input_action, "urn:declared");
  EXPECT_EQ(port.operations[0].soap_action, "urn:submit");
}

TEST(Description, NamesAnRpcBodyAfterItsOperation) {
  const std::string rpc =
      replaced(Shop{}.wsdl(), "<soap12:binding ", "<soap12:binding style='rpc' ");
  const Port port = port_of(replaced(rpc, "use=\"literal\"", "use='encoded' namespace='urn:rpc'"));
  EXPECT_EQ(port.operations[0].input, (QName{"urn:rpc", "Submit"}));
  EXPECT_EQ(port.operations[1].input, (QName{"urn:shop", "Quote"}));
}

TEST(Description, KnowsABindingThatIsNotOverHttp) {
  EXPECT_FALSE(port_of(replaced(Shop{}.wsdl(), "http://schemas.xmlsoap.org/soap/http",
                                "http://schemas.microsoft.com/soap/tcp"))
                   .soap);
}

TEST(Description, FindsAPolicyWhereverItIsAttached) {
  const std::string named = "<wsp:Policy xml:id='p' Name='urn:p'><rm10:RMAssertion/></wsp:Policy>";
  const auto attachment = [](const std::string& scope) {
    return "<wsp:PolicyAttachment><wsp:AppliesTo>" + scope + "</wsp:AppliesTo>" + reliable +
           "</wsp:PolicyAttachment>";
  };
  for (const std::string& wsdl : {
           Shop{.port_type = reliable}.wsdl(),
           Shop{.binding = reliable}.wsdl(),
           Shop{.service = reliable}.wsdl(),
           Shop{.top = named, .port = "<wsp:PolicyReference URI='#p'/>"}.wsdl(),
           Shop{.top = named, .port = "<wsp:PolicyReference URI='urn:p'/>"}.wsdl(),
           replaced(Shop{.top = named}.wsdl(), "<port ", "<port wsp:PolicyURIs=' #p  urn:p' "),
           Shop{.top = attachment("<x:E><x:Address>http://127.0.0.1:9000/shop</x:Address></x:E>")}
               .wsdl(),
           Shop{.top = attachment("<wsp:URI>urn:shop#wsdl11.port(Shops/Main)</wsp:URI>")}.wsdl(),
       }) {
    EXPECT_TRUE(requires_rm(port_of(wsdl))) << wsdl;
  }
  EXPECT_FALSE(requires_rm(port_of(Shop{.top = named}.wsdl())));
}

TEST(Description, TakesRmFromSingleOperations) {
  const Port sap =
      port_of(Shop{.submit = in_policy("<sap:enableWSRM>true</sap:enableWSRM>")}.wsdl());
  EXPECT_EQ(rm_use(sap, sap.operations[0]), RmUse::required);
  EXPECT_EQ(rm_use(sap, sap.operations[1]), RmUse::off);

  const Port port = port_of(Shop{.quote_input = in_policy("<rm11:RMAssertion/>")}.wsdl());
  EXPECT_FALSE(requires_rm(port));
  EXPECT_EQ(rm_use(port, port.operations[1]), RmUse::required);
  EXPECT_EQ(choose(port, {})->rm_version, RmVersion::v1_1);
}

TEST(Imports, BringInPortTypesAndPoliciesEvenInACircle) {
  const Shop shop{.binding = "<wsp:PolicyReference URI='../rm.xml'/>"};
  Library library{
      {{"a/main.wsdl", definitions(import("sub%20dir\\é.wsdl") + shop.implementation())},
       {"a/sub dir/é.wsdl", definitions(import("../main.wsdl") + shop.interface())},
       {"rm.xml", policy_file("<rm10:RMAssertion/>")}}};
  const Port port = library.read("./a/main.wsdl").ports.at(0);
  EXPECT_THAT(port.errors, IsEmpty());
  EXPECT_EQ(port.operations.size(), 2U);
  EXPECT_TRUE(requires_rm(port));
  EXPECT_EQ(library.asked.size(), 3U);
}

TEST(Imports, LeaveThePolicyReadableWhenOneIsMissing) {
  const Description description =
      read(definitions(import("gone.wsdl") + Shop{.binding = reliable}.implementation()));
  EXPECT_THAT(description.missing, ElementsAre(HasSubstr("gone.wsdl is absent")));
  EXPECT_THAT(description.ports.at(0).errors, ElementsAre(HasSubstr("portType \"Shop\"")));
  EXPECT_THAT(to_json(description), HasSubstr(R"("rm_version":"1.0")"));
}

TEST(Imports, WithNoLocationCountAsMissingAndHideNoAssertion) {
  const Shop shop{.binding = in_policy("<sp:SymmetricBinding/>")};
  const Description description =
      read(definitions("<import namespace='urn:other' location=''/>" + shop.implementation()));
  EXPECT_THAT(description.missing, ElementsAre(HasSubstr("no location")));
  EXPECT_THAT(choose(description.ports.at(0), {}).error().message, HasSubstr("SymmetricBinding"));
}

TEST(Imports, OfARemoteWsdlStayOnItsHost) {
  const std::string home = "http://partner.example/a/shop?wsdl";
  Shop shop{.binding = "<wsp:PolicyReference URI='file:///secret.xml#p'/>"};
  for (const char* location :
       {"file:///secret.xml", "file:/secret.xml", "file:secret.xml", "//other.example/x",
        "http://partner.example:81/x", "http://allowed.example/closed/x",
        "http://allowed.example/open/x", "/secret.xml", "?wsdl=a b"}) {
    shop.top += import(location);
  }
  Library library{{{home, shop.wsdl()}}, {*Url::parse("http://allowed.example/open/")}};
  EXPECT_THAT(library.read(home).missing, Contains(HasSubstr("allow_imports")));
  EXPECT_THAT(library.asked, ElementsAre(home, "http://allowed.example/open/x",
                                         "http://partner.example/secret.xml",
                                         "http://partner.example/a/shop?wsdl=a%20b"));
}

TEST(Imports, ThatNeverEndAreCutOff) {
  const auto load = [](const std::string& location) { return definitions(import(location + "x")); };
  const Result<Description> description = read_description("x", {load});
  ASSERT_FALSE(description);
  EXPECT_THAT(description.error().message, HasSubstr("more than 1000 documents"));
}

TEST(Description, IsTheSameInEachEncoding) {
  const std::string text = policy_file("<rm11:RMAssertion/>\r\n");
  std::string utf16 = "\xFF\xFE";
  for (const char c : text) utf16 += {c, '\0'};
  for (const std::string& saved :
       {"\xEF\xBB\xBF" + text, utf16,
        "<?xml version='1.0' encoding='ISO-8859-1'?><!--\xE9-->" + text}) {
    EXPECT_EQ(to_json(read(saved)), to_json(read(text)));
  }
}

TEST(Description, SaysWhyAFileIsNotOne) {
  EXPECT_THAT(try_read("<html/>").error().message, HasSubstr("its root is <html>"));
  EXPECT_THAT(try_read("<a>\n</b>").error().message, HasSubstr("file.xml:2: "));
  EXPECT_THAT(try_read("<wsp:Policy/>").error().message, HasSubstr("prefix wsp"));
  EXPECT_THAT(try_read("").error().message, HasSubstr("empty"));
  EXPECT_THAT(try_read("<!DOCTYPE p [<!ENTITY e 'x'>]>" + policy_file("&e;")).error().message,
              HasSubstr("DOCTYPE"));
}

TEST(Description, ListsWhatTheServiceStartsApart) {
  const Port port = port_of(duplex_shop());
  EXPECT_EQ(port.operations.size(), 2U);
  ASSERT_EQ(port.callbacks.size(), 2U);
  EXPECT_TRUE(port.callbacks[0].one_way);
  EXPECT_EQ(port.callbacks[0].input_action, "urn:shipped");
  EXPECT_EQ(port.callbacks[0].soap_action, "urn:soap-shipped");
  EXPECT_FALSE(port.callbacks[1].one_way);
  EXPECT_EQ(port.callbacks[1].input, (QName{"urn:shop", "Price"}));
  EXPECT_EQ(port.callbacks[1].input_action, "urn:shop:Shop:ConfirmSolicit");
  EXPECT_EQ(port.callbacks[1].output_action, "urn:shop:Shop:ConfirmResponse");
  EXPECT_THAT(summarise(port),
              Contains(testing::Pair("callback", "Shipped: one-way, urn:shipped")));
  EXPECT_THAT(to_json(read(duplex_shop())), HasSubstr(R"("callbacks":[{"name":"Shipped")"));
}

TEST(Description, ReadsWhatWcfSaysOfSessions) {
  const Port port = port_of(duplex_shop());
  EXPECT_TRUE(port.uses_session);
  EXPECT_FALSE(port.operations.at(0).ends_session);
  EXPECT_TRUE(port.operations.at(1).ends_session);
  EXPECT_FALSE(port_of(Shop{}.wsdl()).uses_session);
  EXPECT_FALSE(port_of(replaced(duplex_shop(), "Session=\"true", "Session=\"false")).uses_session);
}

}  // namespace
}  // namespace rmproxy::policy
