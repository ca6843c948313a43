// What views and logs hide, and what they leave.
#include "proxy/secrets/redaction.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>

#include "proxy/secrets/echoes.h"

namespace rmproxy::secrets {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::string in_view(const std::string& content) {
  return redacted(Bytes("<a>" + content + "<b>kept</b></a>"), std::string::npos);
}

TEST(Secrecy, MatchesWholeWords) {
  for (const char* name :
       {"Pwd", "Passphrase", "userPwd", "db_pwd", "X-Api-Key", "APIKey", "passWord", "NEWPASSWORD",
        "password2", "JSESSIONID", "Session", "clientSecret", "Set-Cookie", "Rmproxy-Session",
        "Passwort", "passwordhash"}) {
    EXPECT_TRUE(Secrecy().covers(name)) << name;
  }
  for (const char* name :
       {"Secretary", "TrainingSession", "Author", "Tokenizer", "BoardingPass", "Key", ""}) {
    EXPECT_FALSE(Secrecy().covers(name)) << name;
  }
}

TEST(Secrecy, TakesAddedNamesInAnySpelling) {
  const Secrecy secrecy{.names = {"card_number", "pin", "-"}};
  for (const char* name : {"CardNumber", "X-Card-Number", "userPIN"}) {
    EXPECT_TRUE(secrecy.covers(name)) << name;
  }
  for (const char* name : {"Shipping", "Spin", "Card"}) EXPECT_FALSE(secrecy.covers(name)) << name;
}

TEST(Redaction, HidesASecretHoweverItIsWrapped) {
  for (const char* content : {
           "<Pwd>hunter2</Pwd>",
           "<x><![CDATA[<l><p:password>hunter2</p:password></l>]]></x>",
           "<x><![CDATA[<auth><auth>a</auth>hunter2</auth>]]></x>",
           "<x>&lt;password&gt;hunter2&lt;/password&gt;</x>",
           "<x>&amp;lt;password&amp;gt;hunter2&amp;lt;/password&amp;gt;</x>",
           "<x>&lt;password&gt;hunter2</x>",
           "<x>&lt;l pwd=&quot;a hunter2&quot;/&gt;</x>",
           "<x user='u' password = 'a \" hunter2'/>",
           "<x pwd='hunter2\\'/>",
           "<x name='password' value='hunter2'/>",
           "<x name='password'>hunter2</x>",
           R"(<x>{"password":"a\"hunter2"}</x>)",
           "<x>Server=db;Pwd=hunter2;</x>",
           "<x>https://h/p?a=1&amp;apikey=hunter2</x>",
           "<!-- <password>hunter2</password> -->",
       }) {
    EXPECT_THAT(in_view(content), AllOf(Not(HasSubstr("hunter2")), HasSubstr("<b>kept</b>")))
        << content;
  }
}

TEST(Redaction, LeavesWhatOnlyLooksLikeOne) {
  const std::string content =
      "<Secretary>Ann</Secretary><TrainingSession id='7'>urn:session:7</TrainingSession>"
      "<auth:x xmlns:auth='http://auth:80/'>the password was wrong</auth:x>";
  EXPECT_EQ(in_view(content), "<a>" + content + "<b>kept</b></a>");
}

TEST(Redaction, HidesOnlyTheQueryInOurOwnWords) {
  EXPECT_EQ(redacted_urls("password: see http://h/p?wsdl&apikey=a;b&v=2&sig=c"),
            "password: see http://h/p?wsdl&apikey=(hidden)&v=2&sig=(hidden)");
}

TEST(Redaction, HidesWhatAFaultRepeatsOfItsRequest) {
  const Secrecy secrecy = with_secrets_of(
      {{"Authorization", "Bearer abcd=="}, {"Cookie", "a=1; s=efgh"}},
      {Bytes("<Security><Username>alice</Username><Password>R&amp;D!</Password></Security>")}, {});
  EXPECT_EQ(redacted_text("alice 1 R&D! R&amp;D! abcd== efgh", secrecy),
            "alice 1 (hidden) (hidden) (hidden) (hidden)");
}

// Any of these would take minutes if a search began anew at each repeat.
TEST(Redaction, TakesLinearTime) {
  const auto start = std::chrono::steady_clock::now();
  for (const char* unit :
       {"<pwd>", "&lt;pwd&gt;<", "<pwd ", "pwd='", "name='a", "a", "<", "?a=", "aB"}) {
    std::string text;
    while (text.size() < 200'000) text += unit;
    redacted_text(text, {.values = {std::string(50'000, 'a') + 'b'}});
  }
  EXPECT_LT(std::chrono::steady_clock::now() - start, std::chrono::seconds(20));
}

}  // namespace
}  // namespace rmproxy::secrets
