#include "proxy/core/runtime/callers.h"
#include "tests/proxy/core/fixture.h"

namespace rmproxy::core {
namespace {

TEST_F(RuntimeLayer, AnIdIsNeverGivenAgainAfterARestart) {
  std::int64_t last = 0;
  for (int count = 0; count < 25'000; ++count) last = runtime.ids.next();
  commit();
  Runtime restarted(shell, database.load());
  EXPECT_GT(restarted.ids.next(), last);
}

TEST_F(RuntimeLayer, ACallerIsTheSameAfterARestartAndItsCredentialsAreNotKept) {
  const Peer peer{.address = "192.0.2.7", .authorization = "Bearer hunter2"};
  const std::string caller = runtime.ids.caller_of(peer);
  EXPECT_EQ(caller.find("hunter2"), std::string::npos);
  commit();
  EXPECT_EQ(Runtime(shell, database.load()).ids.caller_of(peer), caller);
  EXPECT_NE(Runtime(shell, {}).ids.caller_of(peer), caller);
}

TEST_F(RuntimeLayer, ARefreshedTokenMayBeTheSameCallerOnlyForTheSameUserAndAddress) {
  const auto caller = [&](const char* address, const char* token, const char* user) {
    return runtime.ids.caller_of({.address = address, .authorization = token, .user = user});
  };
  const std::string first = caller("192.0.2.7", "old", "ann");
  EXPECT_TRUE(may_be_same_caller(first, caller("192.0.2.7", "new", "ann")));
  EXPECT_FALSE(may_be_same_caller(first, caller("192.0.2.7", "new", "bob")));
  EXPECT_FALSE(may_be_same_caller(first, caller("192.0.2.8", "new", "ann")));
  EXPECT_FALSE(may_be_same_caller(first, caller("192.0.2.7", "", "")));
}

TEST_F(RuntimeLayer, AMessageIdAndATicketNameTheirDeliveryAndEachHasItsOwnSecret) {
  store::Delivery delivery{{.id = runtime.ids.next<DeliveryId>()},
                           {.secret = runtime.ids.delivery_secret()}};
  const std::string message_id = message_id_of(delivery);
  const std::string ticket = ticket_of(delivery);
  EXPECT_EQ(id_in_message_id(message_id), delivery.progress.id);
  EXPECT_EQ(id_in_ticket(ticket), delivery.progress.id);

  delivery.origin.secret.front() = 'x';
  EXPECT_NE(message_id_of(delivery), message_id);
  EXPECT_EQ(ticket_of(delivery), ticket);
}

TEST_F(RuntimeLayer, AnEndpointThatLeavesTheConfigurationStaysButSendsNothing) {
  EXPECT_TRUE(endpoint.is_sending());
  runtime.configure({});
  EXPECT_EQ(&runtime.endpoint("orders"), &endpoint);
  EXPECT_FALSE(endpoint.is_sending());
  configure();
  EXPECT_TRUE(endpoint.is_sending());
}

}  // namespace
}  // namespace rmproxy::core
