// Exchanges that were recorded between Metro, CXF and WCF, with the keys of their contexts. They
// are not part of this repository: RMPROXY_CORPUS names the folder that holds them.

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "base/base64.h"
#include "base/digests.h"
#include "proxy/channel/secured_body.h"
#include "proxy/wss/ciphers.h"
#include "tests/proxy/wss/fixture.h"

namespace rmproxy::wss {
namespace {

constexpr std::size_t absent = std::string::npos;

struct Recorded {
  std::string text_of(const std::string& name) const {
    const std::size_t at = text_of_first(body, name);
    return at == absent ? "" : body.substr(at, body.find('<', at) - at);
  }
  bool has(const std::string& name) const { return text_of_first(body, name) != absent; }

  std::string type;
  std::string body;
};

std::string from_hex(const std::string& hex) {
  std::string bytes;
  for (std::size_t at = 0; at < hex.size(); at += 2)
    bytes += static_cast<char>(std::stoi(hex.substr(at, 2), nullptr, 16));
  return bytes;
}

class Recordings : public testing::Test {
 protected:
  void SetUp() override {
    const char* corpus = std::getenv("RMPROXY_CORPUS");
    if (corpus == nullptr) GTEST_SKIP() << "RMPROXY_CORPUS is not set";
    folder_ = std::filesystem::path(corpus) / "wire/secure";
    if (!exists(folder_)) GTEST_SKIP() << "the corpus has no secured recordings";
  }

  void load(const std::string& name, std::string_view preset) {
    const bool is_2005 = name.find("2005") != absent;
    party_ =
        party_of(preset, true, is_2005 ? policy::Generation::v2005 : policy::Generation::v2007);
    read_keys(name);
    read_exchanges(name);
  }

  void trust_the_certificate_in(const Recorded& request) {
    const auto der = from_base64(request.text_of("BinarySecurityToken"));
    party_.authorities = Authorities({*Certificate::from_der(*der)});
  }

  Exchange as_recipient(bool is_bootstrap = false) const {
    return {std::make_shared<const Party>(party_), Role::recipient, is_bootstrap};
  }

  Exchange as_initiator() const {
    return {.party = std::make_shared<const Party>(party_),
            .context = std::make_shared<const Context>(context_),
            .context_key = context_.keys.front(),
            .request_signatures = std::vector<std::string>()};
  }

  Result<Verified, Refusal> check(Exchange exchange, const Recorded& message) const try {
    http::Headers headers{{"Content-Type", message.type}};
    Bytes body(message.body);
    const channel::SecuredBody secured(party_, headers, body, {});
    const FindContext find = [&](const std::string&) {
      return std::make_shared<const Context>(context_);
    };
    return secured.verify(exchange, party_.other_operations.request, find,
                          *security::parse_date_time(message.text_of("Created")), headers, body);
  } catch (const Refusal& refusal) {
    return refusal;
  }

  // And that it no longer does once a byte of something signed or encrypted is changed.
  void expect_verifies(const Exchange& exchange, const Recorded& message) const {
    SCOPED_TRACE(message.text_of("Action"));
    const auto verified = check(exchange, message);
    ASSERT_EQ(cause_of(verified), "");
    EXPECT_THAT(verified->envelope.view(), Not(HasSubstr("CipherValue")));

    std::vector<std::string> names{"SignatureValue", "DigestValue"};
    if (!exchange.is_under_tls_alone())
      names.insert(names.end(), {"Action", "Nonce", "CipherValue"});
    std::vector<std::size_t> places{text_of_first(message.body, "Expires") + 18};
    for (const std::string& name : names) {
      if (!message.text_of(name).empty()) places.push_back(text_of_first(message.body, name) + 2);
    }
    if (message.type.starts_with("multipart")) places.push_back(message.body.rfind("\r\n--") - 1);
    for (const std::size_t at : places) {
      EXPECT_NE(cause_of(check(exchange, {message.type, changed_at(message.body, at)})), "") << at;
    }
  }

  Party party_;
  Context context_;  // Its keys are in the order of their issue.
  std::vector<std::pair<Recorded, Recorded>> exchanges_;

 private:
  void read_keys(const std::string& name) {
    context_ = {};
    std::ifstream notes(folder_ / (name + ".checked.txt"));
    for (std::string word, instance, hex; notes >> word;) {
      if (word != "issued:") continue;
      notes >> context_.identifier >> instance >> hex;
      context_.keys.push_back(
          {instance == "None" ? "" : instance, from_hex(hex), Instant(std::chrono::years(200))});
    }
  }

  void read_exchanges(const std::string& name) {
    exchanges_.clear();
    std::ifstream file(folder_ / (name + ".txt"), std::ios::binary);
    Recorded* current = nullptr;
    for (std::string line; std::getline(file, line);) {
      if (line.starts_with(">>> ")) {
        current = &exchanges_.emplace_back(Recorded{line.substr(4)}, Recorded{}).first;
      } else if (current != nullptr && line.starts_with("<<< ")) {
        current =
            &(exchanges_.back().second = {line.substr(std::min<std::size_t>(8, line.size()))});
      } else if (current != nullptr) {
        current->body += line + '\n';
      }
    }
  }

  std::filesystem::path folder_;
};

TEST_F(Recordings, MetrosConversationsVerifyAfterTheirBootstrap) {
  for (const char* name : {"metro-metro-2005-sc-user", "metro-metro-2007-sc-x509",
                           "metro-metro-2007-sc-x509-mtom", "metro-metro-2007-sc-issued"}) {
    SCOPED_TRACE(name);
    load(name, "message-anonymous");
    std::erase_if(exchanges_, [](const auto& each) { return each.first.has("EncryptedKey"); });
    EXPECT_EQ(exchanges_.size(), 7U);
    for (const auto& [request, response] : exchanges_) {
      expect_verifies(as_recipient(), request);
      expect_verifies(as_initiator(), response);
    }
  }
}

TEST_F(Recordings, CxfsCallsVerifyButNotItsSequenceMessagesWithOnlyASignedTimestamp) {
  load("cxf4-cxf4-2005-sc-x509", "message-anonymous");
  int calls = 0;
  for (const auto& [request, response] : std::span(exchanges_).subspan(1)) {
    if (request.text_of("Action").ends_with("/Echo")) {
      expect_verifies(as_recipient(), request);
      expect_verifies(as_initiator(), response);
      ++calls;
    } else {
      EXPECT_THAT(cause_of(check(as_recipient(), request)), HasSubstr("is not signed"));
    }
  }
  EXPECT_EQ(calls, 3);
}

TEST_F(Recordings, WcfsRequestsOverTlsVerifyThroughRenewals) {
  for (const std::string name :
       {"wcf-metro-2005-tls-user", "wcf-metro-2007-tls-x509", "wcf-cxf4-2005-tls-user-renew"}) {
    SCOPED_TRACE(name);
    const bool has_certificate = name.ends_with("x509");
    load(name, has_certificate ? "transport-certificate" : "transport-username");
    ASSERT_GE(exchanges_.size(), 8U);
    if (has_certificate) {
      trust_the_certificate_in(exchanges_.front().first);
      expect_verifies(as_recipient(true), exchanges_.front().first);
    }
    for (const auto& [request, response] : std::span(exchanges_).subspan(1)) {
      expect_verifies(as_recipient(request.text_of("Action").ends_with("/Renew")), request);
    }
  }
}

TEST_F(Recordings, MetrosRsaSignaturesVerifyWhereTheyAreInTheClear) {
  load("metro-metro-2007-asym", "mutual-certificate");
  std::erase_if(exchanges_, [](const auto& each) { return each.first.has("EncryptedKey"); });
  ASSERT_EQ(exchanges_.size(), 3U);
  EXPECT_NE(cause_of(check(as_recipient(), exchanges_.front().first)), "");
  trust_the_certificate_in(exchanges_.front().first);
  for (const auto& [request, response] : exchanges_) expect_verifies(as_recipient(), request);
}

TEST_F(Recordings, TheIssuedKeysComeFromBothSidesEntropy) {
  for (const char* name :
       {"wcf-metro-2005-tls-user", "wcf-metro-2007-tls-x509", "wcf-cxf4-2005-tls-user-renew"}) {
    SCOPED_TRACE(name);
    load(name, "transport-username");
    std::erase_if(exchanges_, [](const auto& each) { return !each.second.has("BinarySecret"); });
    ASSERT_EQ(exchanges_.size(), context_.keys.size());
    auto key = context_.keys.begin();
    for (const auto& [request, response] : exchanges_) {
      EXPECT_EQ(to_hex(p_sha1(*from_base64(request.text_of("BinarySecret")),
                              *from_base64(response.text_of("BinarySecret")), 32)),
                to_hex(key->bytes));
      const auto read = TokenRequest(Ask::issue, party_.protection, nullptr)
                            .context_issued_in(Bytes(response.body), {});
      ASSERT_TRUE(read);
      EXPECT_EQ(read->identifier, context_.identifier);
      EXPECT_EQ(read->keys.front().instance, key++->instance);
    }
  }
}

}  // namespace
}  // namespace rmproxy::wss
