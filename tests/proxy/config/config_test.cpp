// The configuration file: its values, its defaults and what is said about mistakes.
#include "proxy/config/units.h"
#include "tests/proxy/config/fixture.h"

namespace rmproxy::config {
namespace {

using Config = ConfigTest;
using Kind = core::ReturnAddress::Kind;

const std::filesystem::path source_dir = RMPROXY_SOURCE_DIR;

TEST(Units, ReadsDurationsWithAndWithoutAUnit) {
  EXPECT_EQ(*parse_timer("250"), 250ms);
  EXPECT_FALSE(parse_duration("250"));
  EXPECT_EQ(*parse_duration("200ms"), 200ms);
  EXPECT_EQ(*parse_duration("1.5 s"), 1500ms);
  EXPECT_EQ(*parse_duration("5min"), 5min);
  EXPECT_EQ(*parse_duration("7d"), 168h);
  for (const char* wrong : {"", "s", "-1s", "1,5s", "10.000", "1e3", "1m30s", "1.2.3s", "9999d"}) {
    EXPECT_FALSE(parse_duration(wrong)) << wrong;
  }
}

TEST(Units, TellsBinaryFromDecimalSizes) {
  EXPECT_EQ(*parse_size("64MiB"), 64U << 20);
  EXPECT_EQ(*parse_size("64 MB"), 64'000'000U);
  EXPECT_EQ(*parse_size("4096"), 4096U);
  EXPECT_FALSE(parse_size("64M"));
  EXPECT_EQ(format_size(64 << 20), "64MiB");
  EXPECT_EQ(format_duration(90s), "90s");
}

TEST_F(Config, NeedsOnlyAPathAndATarget) {
  const Configuration loaded = load(orders);
  EXPECT_EQ(loaded.options.core.public_url, "http://127.0.0.1:8080");
  EXPECT_EQ(loaded.options.store_path, folder / "data");
  EXPECT_EQ(loaded.options.admin_token_file, folder / "admin.token");
  EXPECT_THAT(loaded.warnings, testing::IsEmpty());
  const core::EndpointSettings& settings = *loaded.options.core.endpoints.at(0);
  EXPECT_EQ(settings.name, "orders");
  EXPECT_EQ(settings.target->port, 9000);
  EXPECT_EQ(settings.send, core::Send::plain);
  EXPECT_FALSE(settings.exchange);
  EXPECT_FALSE(settings.policy.version);
}

TEST_F(Config, ReadsEachKindOfValue) {
  const Configuration loaded = load(orders + R"(
    accept = "either"
    exchange = "one-way"
    stop_on_failure = true
    allow_callbacks = ["http://127.0.0.1:9100/", "http://127.0.0.1:9200/"]
    [endpoint.orders.policy]
    version = 1.0
    soap = "1.2"
    acknowledgement_interval = 300
    delivery_assurance = "exactly-once"
    window = 8
    [server]
    listen = "[::1]:9"
    public_url = "https://soap.example.com/in/"
    [limits]
    max_message_size = "2MiB"
    [store]
    path = "/var/lib/rmproxy")");
  EXPECT_EQ(loaded.options.listen, "[::1]:9");
  EXPECT_EQ(loaded.options.core.public_url, "https://soap.example.com/in");
  EXPECT_EQ(loaded.options.core.limits.message.max_message_size, 2U << 20);
  EXPECT_EQ(loaded.options.store_path, "/var/lib/rmproxy");
  const core::EndpointSettings& settings = *loaded.options.core.endpoints.at(0);
  EXPECT_EQ(settings.accept, core::Accept::either);
  EXPECT_EQ(settings.exchange, core::Exchange::one_way);
  EXPECT_TRUE(settings.stop_on_failure);
  EXPECT_EQ(settings.allow_callbacks.size(), 2U);
  EXPECT_EQ(settings.policy.version, rm::Version::v1_0);
  EXPECT_EQ(settings.policy.soap, soap::Version::v1_2);
  EXPECT_EQ(settings.policy.acknowledgement_interval, 300ms);
  EXPECT_EQ(settings.policy.delivery_assurance, Assurance::exactly_once);
  EXPECT_EQ(settings.policy.window, 8U);
}

TEST_F(Config, SaysWhereEachValueCameFrom) {
  const auto settings = endpoint(orders + "reply_timeout = '5000ms'\n");
  EXPECT_EQ(shown(settings, "reply_timeout").value, "5s");
  EXPECT_THAT(shown(settings, "reply_timeout").origin, testing::EndsWith("proxy.toml:4"));
  EXPECT_EQ(shown(settings, "policy.window").value, "64");
  EXPECT_EQ(shown(settings, "policy.window").origin, "default");
}

TEST_F(Config, ReadsAFileSavedOnWindowsWithAccents) {
  const auto settings = endpoint(
      "\xEF\xBB\xBF[endpoint.\"café\"]\r\npath = \"/café\"\r\n"
      "target = \"http://127.0.0.1:9000/thé\"\r\npolicy.reply_address = \"callback\"\r\n");
  EXPECT_EQ(settings.name, "café");
  EXPECT_EQ(settings.path, "/caf%C3%A9");
  EXPECT_EQ(settings.target->target, "/th%C3%A9");
  EXPECT_EQ(settings.policy.reply_address.url, "http://127.0.0.1:8080/rmproxy/callback/caf%C3%A9");
}

TEST_F(Config, NamesTheLineAndTheNearestKey) {
  EXPECT_THAT(error(orders + "reply_timout = 5\n"),
              AllOf(HasSubstr("proxy.toml:4"), HasSubstr("did you mean \"reply_timeout\"")));
  EXPECT_THAT(error(orders + policy_table + "ack_interval = 5\n"),
              HasSubstr("did you mean \"acknowledgement_interval\""));
  EXPECT_THAT(error(orders + "[endpoint.orders.polcy]\n"), HasSubstr("did you mean \"policy\""));
  EXPECT_THAT(error("[endpoints.orders]\n"), HasSubstr("did you mean \"endpoint\""));
  EXPECT_THAT(error("[log]\nzzz = 1\n"), HasSubstr("the keys here are level, format"));
}

TEST_F(Config, SaysWhereAMisplacedKeyBelongs) {
  EXPECT_THAT(error(orders + "window = 8\n"), HasSubstr("belongs in [endpoint.NAME.policy]"));
  EXPECT_THAT(error("listen = '127.0.0.1:1'\n"), HasSubstr("belongs in [server] or [admin]"));
}

TEST_F(Config, ReportsEveryMistakeAtOnce) {
  EXPECT_THAT(error(orders + "send = 'rm'\nreply_timeout = 'soon'\n[log]\nlevel = [1]\n"),
              AllOf(HasSubstr(R"(:4: [endpoint.orders] send: "rm" is not one of "plain")"),
                    HasSubstr(R"(:5: [endpoint.orders] reply_timeout: "soon" is not a duration)"),
                    HasSubstr(":7: [log] level: takes a single value")));
}

TEST_F(Config, RefusesWhatCannotWork) {
  const std::pair<std::string, std::string> cases[] = {
      {orders + "reply_timeout = 60s\n", "proxy.toml:4: "},
      {orders + "reply_timeout = '0s'\n", "at least 1ms"},
      {orders + "ca = 'absent.pem'\n", "absent.pem: No such file"},
      {orders + "ca = 'proxy.toml'\n", "[endpoint.orders] ca: "},
      {orders + "client_key = 'proxy.toml'\n", "needs client_certificate"},
      {orders + "policy = 'policy.xml'\n", "must be a table"},
      {orders + policy_table + "window = -1\n", "not a whole number from 1"},
      {orders + policy_table + "reply_address = '" + std::string(soap::none_address) + "'\n",
       "nothing can be sent"},
      {orders + "[endpoint.b]\npath = '/orders/'\ntarget = 'http://127.0.0.1:1/'\n",
       "proxy.toml:5: [endpoint.b] path: /orders/ is taken by [endpoint.orders]"},
      {orders + "[server]\nlisten = '127.0.0.1:9000'\n", "own address"},
      {"[endpoint.a]\npath = '/rmproxy/a'\n", "the proxy's own"},
      {"[endpoint.a]\npath = 'a'\n", "not a URL's path"},
      {"[endpoint.a]\npath = '/a'\n", "proxy.toml:1: [endpoint.a] target: is missing"},
      {"[endpoint.a]\n", "path: is missing"},
      {"[endpoint.'a/b']\npath = '/a'\n", "only letters"},
      {"[endpoint]\npath = '/a'\n", "needs a name"},
      {"[[endpoint]]\npath = '/a'\n", "needs a name"},
      {"[server]\nlisten = 'http://127.0.0.1:80'\n", "not a host and port"},
      {"[server]\nlisten = '127.0.0.1:65536'\n", "not a host and port"},
      {"[server]\nlisten = '0.0.0.0:8081'\n", "also that of [server] listen"},
      {"[server]\ncertificate = 'proxy.toml'\n", "needs key"},
  };
  for (const auto& [text, cause] : cases) EXPECT_THAT(error(text), HasSubstr(cause)) << text;
}

TEST_F(Config, NamesAFileThatCannotBeRead) {
  EXPECT_THAT(load_file(folder / "absent.toml").error().message, HasSubstr("No such file"));
  EXPECT_THAT(load_file(folder).error().message, HasSubstr("Is a directory"));
}

TEST_F(Config, TakesThePublicPortFromTheListenerWhenTheSystemChoosesIt) {
  const std::string text = orders + "[server]\nlisten = '127.0.0.1:0'\n[admin]\nlisten = 0\n";
  EXPECT_EQ(load(text).options.listen, "127.0.0.1:0");
  EXPECT_EQ(load(text, {.bound_url = "http://127.0.0.1:4711"}).options.core.public_url,
            "http://127.0.0.1:4711");
}

TEST_F(Config, RefusesALoopbackCallbackForARemotePartner) {
  const std::string remote =
      "[endpoint.a]\npath = '/a'\ntarget = 'https://partner.example.com/'\nsend = 'reliable'\n"
      "policy.acknowledgement_address = 'callback'\n";
  EXPECT_THAT(error(remote), HasSubstr("set [server] public_url"));

  const auto policy = endpoint(remote + "[server]\npublic_url = 'https://us.example.com'").policy;
  EXPECT_EQ(policy.acknowledgement_address.url, "https://us.example.com/rmproxy/callback/a");
  EXPECT_EQ(policy.reply_address.kind, Kind::callback);
  EXPECT_EQ(policy.reply_address.url, policy.acknowledgement_address.url);
}

TEST_F(Config, WarnsOfASequenceThatEndsBeforeItsFirstResend) {
  EXPECT_THAT(load(orders + "send = 'reliable'\npolicy.inactivity_timeout = '5s'\n").warnings,
              Contains(HasSubstr("before its first resend, at 30s")));
}

TEST(Examples, AllLoadWithoutAWarning) {
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(source_dir / "conf")) {
    if (entry.path().extension() != ".toml") continue;
    const Result<Configuration> loaded = load_file(entry.path());
    ASSERT_TRUE(loaded) << loaded.error().message;
    EXPECT_THAT(loaded->warnings, testing::IsEmpty());
    ++count;
  }
  EXPECT_GE(count, 2);
}

TEST(Examples, ActiveVosSpellsOutOurDefaults) {
  const auto loaded = load_file(source_dir / "conf/activevos.toml");
  const core::Policy& policy = loaded->options.core.endpoints.at(0)->policy;
  const core::Policy defaults;
  EXPECT_EQ(policy.acknowledgement_address.kind, Kind::anonymous);
  EXPECT_EQ(policy.acknowledgement_interval, defaults.acknowledgement_interval);
  EXPECT_EQ(policy.base_retransmission_interval, defaults.base_retransmission_interval);
  EXPECT_EQ(policy.inactivity_timeout, defaults.inactivity_timeout);
  EXPECT_EQ(policy.binding_style, defaults.binding_style);
  EXPECT_EQ(policy.version, rm::Version::v1_0);
  EXPECT_EQ(policy.addressing, AddressingVersion::v2004_08);
}

}  // namespace
}  // namespace rmproxy::config
