#include "proxy/net/tls.h"

#include <fcntl.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <atomic>

#include "tests/proxy/net/certificates.h"
#include "tests/proxy/net/support.h"

namespace rmproxy::net::test {
namespace {

// OpenSSL on a blocking socket: a peer that shares no code with ours.
class Peer {
 public:
  Peer(SSL_CTX* context, Wire wire) : wire_(std::move(wire)), ssl_(SSL_new(context), SSL_free) {
    SSL_set_fd(ssl(), wire_.descriptor());
  }
  SSL* ssl() const { return ssl_.get(); }
  void send(const std::string& bytes) const {
    SSL_write(ssl(), bytes.data(), static_cast<int>(bytes.size()));
  }
  std::string read_record() const {
    std::string bytes(1 << 14, '\0');
    bytes.resize(std::max(SSL_read(ssl(), bytes.data(), 1 << 14), 0));
    return bytes;
  }

 private:
  Wire wire_;
  std::shared_ptr<SSL> ssl_;
};

class OverTls : public testing::Test {
 protected:
  ServerTls files(const Authority::Identity& identity) const {
    return {identity.certificate_file, identity.key_file, authority.file()};
  }

  http::Request trusting(const std::string& url, http::Transport transport = {}) const {
    http::Request request = post(url);
    transport.ca_file = authority.file();
    request.transport = std::make_shared<http::Transport>(transport);
    return request;
  }

  std::shared_ptr<SSL_CTX> peer_context(int version) const {
    std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_method()), SSL_CTX_free);
    SSL_CTX_set_security_level(context.get(), 0);
    SSL_CTX_set_min_proto_version(context.get(), version);
    SSL_CTX_set_max_proto_version(context.get(), version);
    SSL_CTX_use_certificate_chain_file(context.get(), local.certificate_file.c_str());
    SSL_CTX_use_PrivateKey_file(context.get(), local.key_file.c_str(), SSL_FILETYPE_PEM);
    return context;
  }

  static std::string secure_url(const Server& server) {
    return url_of(server, "https://127.0.0.1");
  }

  const Authority authority{"ours"};
  const Authority stranger{"theirs"};
  const Authority::Identity local = authority.issue("local", "DNS:localhost,IP:127.0.0.1");
  Rig rig{2};
};

void tell_caller(const http::ReceivedRequest& request,
                 const std::shared_ptr<Responder>& responder) {
  responder->respond(text_response((request.tls ? "tls " : "plain ") + request.client_certificate));
}

class WithSharedKey : public OverTls {
 protected:
  Server& serve(const ServerTls& tls) {
    return rig.serve({.tls = tls}, [heard = heard](auto request, const auto& responder) {
      ++*heard;
      echo(std::move(request), responder);
    });
  }

  http::Request with_key(const Server& server, const std::string& given) const {
    return trusting(secure_url(server), {.shared_key = given});
  }

  const std::string key = std::string(64, 'k');
  const std::shared_ptr<std::atomic<int>> heard = std::make_shared<std::atomic<int>>();
};

TEST_F(WithSharedKey, CarriesRequestsOnOneNewConnectionAfterAnother) {
  Desk desk;
  const Server& server = rig.serve({.tls = {.shared_key = key}}, desk.handler());
  const http::Request request = with_key(server, key);
  for (std::size_t at_once = 1; at_once <= 3; ++at_once) {
    std::vector<std::future<http::Exchanged>> outcomes(at_once);
    std::vector<Desk::Call> calls(at_once);
    for (auto& outcome : outcomes) outcome = rig.send(request);
    for (auto& call : calls) call = desk.next();
    for (auto& call : calls) echo(call.request, call.responder);
    for (auto& outcome : outcomes) EXPECT_EQ(body_of(outcome.get()), "ping");
  }
}

TEST_F(WithSharedKey, AClientWithAnotherKeyOrNoneGetsNothingThrough) {
  const Server& server = serve({.shared_key = key});
  const http::Transport certified{.certificate_file = local.certificate_file,
                                  .key_file = local.key_file};
  for (const http::Request& request :
       {with_key(server, std::string(63, 'k') + 'x'), with_key(server, ""),
        trusting(secure_url(server)), trusting(secure_url(server), certified)}) {
    EXPECT_THAT(rig.exchange(request), FailsAs(FailureKind::not_sent, "TLS failed"));
  }
  EXPECT_FALSE(rig.exchange(post(url_of(server))));
  EXPECT_EQ(*heard, 0);
}

TEST_F(WithSharedKey, AServerWithAnEmptyKeyAdmitsNobodyUntilItGetsOne) {
  Server& server = serve({.shared_key = ""});
  for (const std::string& given : {std::string(), key}) {
    EXPECT_THAT(rig.exchange(with_key(server, given)), FailsAs(FailureKind::not_sent, "TLS"));
  }
  EXPECT_EQ(*heard, 0);
  ASSERT_TRUE(server.reload_tls({.shared_key = key}));
  EXPECT_EQ(body_of(rig.exchange(with_key(server, key))), "ping");
}

TEST_F(WithSharedKey, AClientTakesNoCertificateInItsPlace) {
  EXPECT_THAT(rig.exchange(with_key(serve(files(local)), key)),
              FailsAs(FailureKind::not_sent, "not trusted"));
  EXPECT_EQ(*heard, 0);
}

TEST_F(WithSharedKey, TakesOnlyTls13AndExchangesAFreshKey) {
  const Server& server = serve({.shared_key = key});
  for (const int version : {TLS1_2_VERSION, TLS1_3_VERSION}) {
    const Peer peer(peer_context(version).get(), Wire::to(server.port()));
    SSL_set_options(peer.ssl(), SSL_OP_ALLOW_NO_DHE_KEX);
    SSL_set_psk_client_callback(
        peer.ssl(), [](SSL*, const char*, char* identity, unsigned, unsigned char* out, unsigned) {
          std::ranges::copy("test", identity);
          std::fill_n(out, 64, 'k');
          return 64U;
        });
    ASSERT_EQ(SSL_connect(peer.ssl()) == 1, version == TLS1_3_VERSION);
    EVP_PKEY* share = nullptr;
    EXPECT_EQ(SSL_get_peer_tmp_key(peer.ssl(), &share) == 1, version == TLS1_3_VERSION);
    EVP_PKEY_free(share);
  }
}

TEST_F(OverTls, CarriesSmallAndLargeBodiesOnOneConnection) {
  const Server& server = rig.serve({.tls = files(local)}, echo);
  http::Request request = trusting(secure_url(server));
  for (const std::size_t size : {0, 1, 16'384, 16'385, 100'000, 9'000'000}) {
    request.body = {Bytes("<"), Bytes(patterned(size)), Bytes(">")};
    EXPECT_TRUE(body_of(rig.exchange(request)) == join(request.body)) << size;
  }
  EXPECT_EQ(server.connections(), 1U);
}

TEST_F(OverTls, SendsNothingToATargetWhoseCertificateDoesNotFit) {
  const auto outcome_with = [&](const Authority::Identity& identity, const std::string& origin) {
    return rig.exchange(trusting(url_of(rig.serve({.tls = files(identity)}, echo), origin)));
  };
  const auto by_name = authority.issue("by-name", "DNS:localhost");
  EXPECT_EQ(body_of(outcome_with(by_name, "https://localhost")), "ping");
  EXPECT_THAT(outcome_with(by_name, "https://127.0.0.1"),
              FailsAs(FailureKind::not_sent, "IP address mismatch"));
  EXPECT_THAT(outcome_with(authority.issue("other", "DNS:other.example"), "https://localhost"),
              FailsAs(FailureKind::not_sent, "hostname mismatch"));
  EXPECT_THAT(outcome_with(authority.issue("old", "DNS:localhost", -1), "https://localhost"),
              FailsAs(FailureKind::not_sent, "expired"));
  EXPECT_THAT(outcome_with(stranger.issue("local", "DNS:localhost"), "https://localhost"),
              FailsAs(FailureKind::not_sent, "not trusted"));
  EXPECT_THAT(rig.exchange(post(secure_url(rig.serve({.tls = files(local)}, echo)))),
              FailsAs(FailureKind::not_sent, "not trusted"));
}

TEST_F(OverTls, ReportsOnlyAVerifiedClientCertificate) {
  const std::string url = secure_url(rig.serve({.tls = files(local)}, tell_caller));
  const auto showing = [&](const Authority::Identity& identity) {
    return rig.exchange(trusting(url, {"", identity.certificate_file, identity.key_file}));
  };
  EXPECT_EQ(body_of(showing({})), "tls ");
  EXPECT_EQ(body_of(showing(authority.issue("a, b", "DNS:a"))), "tls CN=a\\, b,O=Tests");
  EXPECT_THAT(showing(stranger.issue("a", "DNS:a")),
              FailsAs(FailureKind::not_sent, "another certificate"));
}

TEST_F(OverTls, TheServerSpeaksVersions12And13AndResumesWithTheCallersName) {
  const Server& server = rig.serve({.tls = files(local)}, tell_caller);
  for (const int version : {TLS1_2_VERSION, TLS1_3_VERSION}) {
    const auto context = peer_context(version);
    const Peer first(context.get(), Wire::to(server.port()));
    ASSERT_EQ(SSL_connect(first.ssl()), 1);
    first.send(raw_post("") + raw_post(""));
    EXPECT_THAT(first.read_record(), EndsWith("CN=local,O=Tests"));
    EXPECT_THAT(first.read_record(), EndsWith("CN=local,O=Tests"));

    const Peer second(context.get(), Wire::to(server.port()));
    SSL_set_session(second.ssl(), SSL_get_session(first.ssl()));
    ASSERT_EQ(SSL_connect(second.ssl()), 1);
    EXPECT_EQ(SSL_session_reused(second.ssl()), 1);
    second.send(raw_post(""));
    EXPECT_THAT(second.read_record(), EndsWith("CN=local,O=Tests"));
  }
  const Peer outdated(peer_context(TLS1_1_VERSION).get(), Wire::to(server.port()));
  EXPECT_NE(SSL_connect(outdated.ssl()), 1);
}

TEST_F(OverTls, TheClientNamesTheHostNoticesACloseAndResumes) {
  for (const int version : {TLS1_2_VERSION, TLS1_3_VERSION}) {
    const Listener target;
    const auto context = peer_context(version);
    const http::Request request = trusting("https://localhost:" + std::to_string(target.port()));
    for (const int resumed : {0, 1}) {
      auto outcome = rig.send(request);
      const Peer peer(context.get(), target.accept());
      ASSERT_EQ(SSL_accept(peer.ssl()), 1);
      if (resumed == 0) {
        EXPECT_STREQ(SSL_get_servername(peer.ssl(), TLSEXT_NAMETYPE_host_name), "localhost");
      }
      EXPECT_EQ(SSL_session_reused(peer.ssl()), resumed);
      EXPECT_THAT(peer.read_record(), EndsWith("ping"));
      peer.send("HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\npong");
      EXPECT_EQ(body_of(outcome.get()), "pong");
    }
  }
}

TEST_F(OverTls, AnEarlyRefusalGetsThroughEvenBeforeAReset) {
  const Listener target;
  http::Request request = trusting("https://127.0.0.1:" + std::to_string(target.port()));
  request.body = Chunks(40, Bytes(patterned(1 << 20)));
  auto outcome = rig.send(request);
  {
    const Peer peer(peer_context(TLS1_3_VERSION).get(), target.accept());
    ASSERT_EQ(SSL_accept(peer.ssl()), 1);
    peer.read_record();
    peer.send("HTTP/1.1 401 Who\r\nContent-Length: 2\r\n\r\nno");
  }
  EXPECT_EQ(body_of(outcome.get()), "no");

  request.url = post(secure_url(rig.serve({.tls = files(local), .max_body_size = 9}, echo))).url;
  EXPECT_THAT(body_of(rig.exchange(request)), HasSubstr("limits.max_message_size"));
}

TEST_F(OverTls, ASilentOrPlainPeerEndsTheHandshake) {
  const Server& server = rig.serve({.tls = files(local), .request_timeout = 100ms}, echo);
  EXPECT_TRUE(Wire::to(server.port()).is_closed_by_peer());
  EXPECT_THAT(rig.exchange(trusting(secure_url(rig.serve({}, echo)))),
              FailsAs(FailureKind::not_sent, "TLS failed"));

  const Listener silent;
  Rig hasty(1, {.connect_timeout = 100ms});
  EXPECT_THAT(hasty.exchange(trusting("https://127.0.0.1:" + std::to_string(silent.port()))),
              FailsAs(FailureKind::not_sent, "timed out"));
}

TEST_F(OverTls, AReloadServesNewConnectionsAndAFailedOneChangesNothing) {
  Server& server = rig.serve({.tls = files(stranger.issue("local", "IP:127.0.0.1"))}, echo);
  EXPECT_FALSE(rig.exchange(trusting(secure_url(server))));
  EXPECT_TRUE(server.reload_tls(files(local)));
  EXPECT_FALSE(server.reload_tls({local.certificate_file, authority.issue("x", "DNS:x").key_file}));
  EXPECT_FALSE(server.reload_tls({}));
  EXPECT_EQ(body_of(rig.exchange(trusting(secure_url(server)))), "ping");
}

TEST_F(OverTls, UnusableFilesAreNamed) {
  const auto problem_of = [](const http::Transport& transport) {
    return check_transport(transport).error().message;
  };
  const std::string missing = authority.file() + ".missing";
  const std::string other_key = authority.issue("x", "DNS:x").key_file;
  EXPECT_TRUE(check_transport({authority.file(), local.certificate_file, local.key_file}));
  EXPECT_THAT(problem_of({missing}), AllOf(HasSubstr(missing), HasSubstr("No such file")));
  EXPECT_THAT(problem_of({"", local.certificate_file, other_key}), HasSubstr(other_key));
  EXPECT_THAT(problem_of({"", "", other_key}), HasSubstr("needs a certificate"));
  EXPECT_THAT(problem_of({.proxy = post("https://localhost").url}), HasSubstr("http://"));
  Loop loop;
  EXPECT_FALSE(Server::listen(loop, {"127.0.0.1:0", {.key_file = local.key_file}}, echo));
}

TEST_F(OverTls, TunnelsThroughAnOutboundProxy) {
  const Listener proxy;
  const http::Request request =
      trusting("https://localhost:1/a",
               {.proxy = post(proxy.url()).url, .proxy_authorization = "Basic YTpi"});

  auto outcome = rig.send(request);
  Wire refusing = proxy.accept();
  refusing.read_head();
  refusing.send("HTTP/1.1 407 Who\r\nContent-Length: 2\r\n\r\nno");
  EXPECT_THAT(outcome.get(), FailsAs(FailureKind::not_sent, "HTTP 407"));

  outcome = rig.send(request);
  Wire tunnel = proxy.accept();
  EXPECT_EQ(tunnel.read_head(),
            "CONNECT localhost:1 HTTP/1.1\r\nHost: localhost:1\r\n"
            "Proxy-Authorization: Basic YTpi\r\n\r\n");
  tunnel.send("HTTP/1.0 200 Connection established\r\n\r\n");
  const Peer target(peer_context(TLS1_3_VERSION).get(), std::move(tunnel));
  ASSERT_EQ(SSL_accept(target.ssl()), 1);
  EXPECT_THAT(target.read_record(), AllOf(StartsWith("POST /a "), Not(HasSubstr("Proxy-"))));
  target.send("HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\npong");
  EXPECT_EQ(body_of(outcome.get()), "pong");
}

// A target that asks for a certificate only once it has seen the start of a request, as IIS does.
class AskingLate : public OverTls {
 protected:
  http::Request showing(const Authority& issuer) const {
    const Authority::Identity ours = issuer.issue("proxy", "DNS:proxy");
    return trusting("https://127.0.0.1:" + std::to_string(target.port()),
                    {.certificate_file = ours.certificate_file, .key_file = ours.key_file});
  }

  void meet(Wire wire) {
    const std::shared_ptr<SSL_CTX> context = peer_context(TLS1_3_VERSION);
    SSL_CTX_load_verify_file(context.get(), authority.file().c_str());
    SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER | SSL_VERIFY_POST_HANDSHAKE, nullptr);
    SSL_CTX_clear_mode(context.get(), SSL_MODE_AUTO_RETRY);
    peer.emplace(context.get(), std::move(wire));
  }

  void accept() {
    meet(target.accept());
    ASSERT_EQ(SSL_accept(peer->ssl()), 1);
  }

  // Reads until the certificate and `ending` have come, or the connection has failed.
  std::string ask(std::string received, std::string_view ending) {
    EXPECT_EQ(SSL_verify_client_post_handshake(peer->ssl()), 1);
    SSL_do_handshake(peer->ssl());
    while (!received.ends_with(ending) || SSL_get0_peer_certificate(peer->ssl()) == nullptr) {
      const std::string record = peer->read_record();
      received += record;
      if (record.empty() && (!SSL_want_read(peer->ssl()) || ++empty_reads > 4)) break;
    }
    return received;
  }

  const std::string pong = "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\npong";
  const Listener target;
  std::optional<Peer> peer;
  int empty_reads = 0;
};

TEST_F(AskingLate, GetsOurCertificate) {
  auto outcome = rig.send(showing(authority));
  accept();
  ask(peer->read_record(), "ping");
  EXPECT_NE(SSL_get0_peer_certificate(peer->ssl()), nullptr);
  peer->send(pong);
  EXPECT_EQ(body_of(outcome.get()), "pong");
}

TEST_F(AskingLate, GetsItInTheMidstOfALargeRequest) {
  http::Request request = showing(authority);
  const std::string body = patterned(24 << 20) + "the end";
  request.body = {Bytes(body)};
  auto outcome = rig.send(request);
  accept();
  std::string first = peer->read_record();
  std::this_thread::sleep_for(200ms);  // Until the client's write has to wait.
  EXPECT_TRUE(ask(std::move(first), "the end").ends_with(body));
  peer->send(pong);
  EXPECT_EQ(body_of(outcome.get()), "pong");
}

// A local socket that has refused one write refuses the next, where TCP may find some room.
TEST_F(AskingLate, GetsItOnceAFullSocketHasRoom) {
  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
  const Wire ours(ends[0]);
  meet(Wire(ends[1]));
  for (const int end : ends) fcntl(end, F_SETFL, O_NONBLOCK);
  Tls tls(*make_client_context(*showing(authority).transport), ours.descriptor());
  tls.act_as_client("127.0.0.1", nullptr);
  for (int flight = 0; flight < 2; ++flight) {
    tls.handshake();
    SSL_accept(peer->ssl());
  }
  while (tls.write("ping").progress == Progress::done) continue;

  ASSERT_EQ(SSL_verify_client_post_handshake(peer->ssl()), 1);
  SSL_do_handshake(peer->ssl());
  std::array<char, 1> space{};
  EXPECT_EQ(tls.read(space).progress, Progress::wants_writable) << tls.problem();

  while (!peer->read_record().empty()) continue;
  EXPECT_EQ(tls.read(space).progress, Progress::wants_readable);
  for (int record = 0; record < 5; ++record) peer->read_record();
  EXPECT_NE(SSL_get0_peer_certificate(peer->ssl()), nullptr);
}

TEST_F(AskingLate, ARefusalMeansThatNothingRanEvenOnAUsedConnection) {
  const http::Request request = showing(stranger);
  auto outcome = rig.send(request);
  accept();
  peer->read_record();
  peer->send(pong);
  EXPECT_EQ(body_of(outcome.get()), "pong");

  outcome = rig.send(request);
  ask(peer->read_record(), "ping");
  EXPECT_THAT(outcome.get(), FailsAs(FailureKind::not_sent, "another certificate"));
}

TEST_F(AskingLate, ARefusalAfterAResponseHasBegunLeavesDoubt) {
  auto outcome = rig.send(showing(stranger));
  accept();
  std::string request = peer->read_record();
  peer->send("HTTP/1.1 500 Oops\r\nContent-");
  ask(std::move(request), "ping");
  EXPECT_THAT(outcome.get(), FailsAs(FailureKind::unanswered, "another certificate"));
}

}  // namespace
}  // namespace rmproxy::net::test
