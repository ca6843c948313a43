// What front and reach work out from an address. The partner here is a scripted one.
#include "proxy/discovery/discover.h"

#include <atomic>

#include "proxy/rm/codec.h"
#include "proxy/soap/fault_xml.h"
#include "proxy/soap/filling.h"
#include "proxy/wss/party.h"
#include "tests/policy/secure_samples.h"
#include "tests/proxy/config/fixture.h"
#include "tests/proxy/config/keys.h"
#include "tests/proxy/config/test_server.h"

namespace rmproxy::discovery {
namespace {

using namespace config;
using namespace policy::samples;

enum class Offers { accepted, declined, refused };

// Speaks one dialect and has no WSDL.
struct ScriptedPartner {
  rm::Dialect dialect;
  Offers offers = Offers::accepted;
  std::atomic<int> busy_for = 0;  // CreateSequences, which it refuses as WCF does in SOAP 1.1.
  std::atomic<int> open_sequences = 0;
  std::atomic<int> unclosed_sequences = 0;
  TestServer server{[this](const http::ReceivedRequest& request) { return answer(request); }};

  http::Response answer(const http::ReceivedRequest& request) {
    const auto message = soap::read_message(request.headers, request.body, soap::Role::request, {});
    if (!message || message->payload.version != dialect.soap) return {.status = 415};
    const rm::Content content = *rm::read_content(*message);
    if (content.version != dialect.rm || message->addressing.version != dialect.addressing) {
      return fault({.reason = "not understood"});
    }
    if (std::holds_alternative<rm::TerminateSequence>(content.body)) --open_sequences;
    if (std::holds_alternative<rm::CloseSequence>(content.body) && open_sequences > 0)
      --unclosed_sequences;
    const auto* create = std::get_if<rm::CreateSequence>(&content.body);
    if (create == nullptr) return {.status = 202};
    if (busy_for-- > 0 || (create->offer && offers == Offers::refused)) {
      return fault(rm::make_fault(dialect, {rm::FaultKind::create_sequence_refused}, "no"));
    }
    ++open_sequences;
    if (dialect.rm == rm::Version::v1_1) ++unclosed_sequences;
    rm::CreateSequenceResponse created{"urn:sequence"};
    if (offers == Offers::accepted)
      created.accept = soap::EndpointReference{message->addressing.to};
    http::Response response;
    soap::fill(response, rm::make_payload(dialect, created), "");
    return response;
  }

  http::Response fault(const soap::Fault& cause) const {
    http::Response response{.status = 500};
    soap::fill(response, soap::make_payload(dialect.soap, cause, ""), cause.header_blocks);
    return response;
  }
};

class Discover : public ConfigTest {
 protected:
  Result<Discovery> try_discover(Request request) const {
    request.store = folder / "store";
    return discover(request);
  }

  core::EndpointSettings discovered(const Request& request) const {
    const Result<Discovery> discovery = try_discover(request);
    if (!discovery) throw std::runtime_error(discovery.error().message);
    return endpoint(discovery->configuration);
  }
};

TEST_F(Discover, ReachLearnsTheDialectAndEndsItsSequence) {
  for (const rm::Dialect dialect :
       {rm::Dialect{},
        rm::Dialect{rm::Version::v1_0, soap::Version::v1_1, AddressingVersion::v2004_08}}) {
    ScriptedPartner partner{dialect};
    const auto settings = discovered({Direction::reach, partner.server.url + "/orders"});
    EXPECT_EQ(settings.path, "/orders");
    EXPECT_EQ(settings.send, core::Send::reliable);
    EXPECT_EQ(settings.policy.version, dialect.rm);
    EXPECT_EQ(settings.policy.soap, dialect.soap);
    EXPECT_EQ(settings.policy.addressing, dialect.addressing);
    EXPECT_FALSE(settings.exchange);
    EXPECT_EQ(partner.open_sequences, 0);
    EXPECT_EQ(partner.unclosed_sequences, 0);
  }
}

TEST_F(Discover, ASecuredPartnerIsNotProbed) {
  std::atomic<int> requests = 0;
  const TestServer partner([&](const http::ReceivedRequest&) {
    ++requests;
    return http::Response{.status = 500};
  });
  Request request{
      Direction::reach,
      write("shop.wsdl", Shop{.binding = in_policy(ws_http("")), .address = partner.url}.wsdl())};
  request.settings["security.target_certificate"] =
      write("theirs.pem", KeyFiles("theirs").certificate);
  EXPECT_NE(discovered(request).security, nullptr);

  request.location = write("shop.wsdl", Shop{.address = partner.url}.wsdl());
  request.settings["security.policy"] =
      write("own.xml", policy_file("<rm10:RMAssertion/>" + ws_http("")));
  EXPECT_EQ(discovered(request).policy.version, rm::Version::v1_0);
  EXPECT_EQ(requests, 0);
}

TEST_F(Discover, FrontWritesTheCallersSecurity) {
  Request request{Direction::front, write("shop.wsdl", Shop{}.wsdl())};
  request.settings = {{"caller_security.policy", "message-anonymous"},
                      {"caller_security.certificate", write("ours.p12", KeyFiles("ours").bundle)},
                      {"caller_security.key_password.file", write("secret", "changeit")}};
  EXPECT_TRUE(discovered(request).caller_security->identity);
}

TEST_F(Discover, APartnerThatTakesNoOfferIsOneWay) {
  for (const Offers offers : {Offers::declined, Offers::refused}) {
    ScriptedPartner partner{{.rm = rm::Version::v1_0}, offers};
    EXPECT_EQ(discovered({Direction::reach, partner.server.url}).exchange, core::Exchange::one_way);
  }
}

TEST_F(Discover, APartnerThatIsBusyInSoap11IsNeitherOneWayNorPlain) {
  const rm::Dialect dialect{rm::Version::v1_0, soap::Version::v1_1};
  for (const int refusals : {1, 2, 3, 1000}) {
    ScriptedPartner partner{dialect, Offers::accepted, refusals};
    const auto settings = discovered({Direction::reach, partner.server.url});
    EXPECT_FALSE(settings.exchange) << refusals;
    EXPECT_EQ(settings.policy.version.has_value(), refusals < 1000) << refusals;
  }
  ScriptedPartner one_way{dialect, Offers::refused};
  EXPECT_EQ(discovered({Direction::reach, one_way.server.url}).exchange, core::Exchange::one_way);
}

TEST_F(Discover, ReachSaysSoWhenTheServiceIsPlain) {
  const TestServer service([](const auto&) { return http::Response{.status = 404}; });
  EXPECT_THAT(try_discover({Direction::reach, service.url}).error().message,
              AllOf(HasSubstr("HTTP 404"), HasSubstr("rmproxy front")));
}

TEST_F(Discover, ReachStartsWhileThePartnerIsUnavailable) {
  const TestServer partner([](const auto&) { return http::Response{.status = 503}; });
  EXPECT_FALSE(discovered({Direction::reach, partner.url}).policy.version);
}

TEST_F(Discover, EachDirectionChoosesThePortThatSuitsIt) {
  const Shop shop{.service =
                      "<port name='Plain' binding='t:ShopSoap'>"
                      "<soap12:address location='http://inside.example/shop/plain'/></port>",
                  .port = in_policy("<rm10:RMAssertion/>"),
                  .address = "http://inside.example/shop/rm"};
  const TestServer service([&](const http::ReceivedRequest& request) {
    return request.target.ends_with("?wsdl") ? ok(shop.wsdl()) : http::Response{.status = 404};
  });

  const auto reach = discovered({Direction::reach, service.url + "/shop?wsdl"});
  EXPECT_EQ(reach.target->text, service.url + "/shop/rm");
  EXPECT_EQ(reach.send, core::Send::reliable);
  EXPECT_EQ(reach.policy.version, rm::Version::v1_0);

  const auto front = discovered({Direction::front, service.url + "/shop"});
  EXPECT_EQ(front.target->text, service.url + "/shop");
  EXPECT_EQ(front.accept, core::Accept::reliable);
  EXPECT_EQ(front.send, core::Send::plain);
  EXPECT_EQ(front.operations.size(), 2U);
}

TEST_F(Discover, TakesAWsdlFileAndFurtherSettings) {
  const auto file = write("a \"b\".wsdl", Shop{.binding = in_policy("<rm11:RMAssertion/>")}.wsdl());
  Request request{Direction::reach, file};
  request.settings = {{"path", "/x"}, {"policy.window", "8"}};
  const auto settings = discovered(request);
  EXPECT_TRUE(settings.name.starts_with("127-0-0-1-9000-shop-")) << settings.name;
  EXPECT_EQ(settings.path, "/x");
  EXPECT_EQ(settings.policy.window, 8U);

  request.settings = {{"policy.windw", "8"}};
  EXPECT_THAT(try_discover(request).error().message, HasSubstr("did you mean \"window\""));
}

}  // namespace
}  // namespace rmproxy::discovery
