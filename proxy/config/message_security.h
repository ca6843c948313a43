// Makes each side's wss::Party of its policy and its key files.
//
// Failure: every key that the policy needs and lacks is named at once.
#pragma once

#include <optional>
#include <string>

#include "proxy/config/contract.h"
#include "proxy/config/table.h"

namespace rmproxy::config {

// What a policy has the parties show, in its bootstrap or in each message.
struct Credentials {
  bool name_initiator() const {
    return initiator_certificate || username != policy::UsernameToken::none;
  }

  bool initiator_certificate = false;
  bool recipient_certificate = false;
  bool windows = false;
  policy::UsernameToken username = policy::UsernameToken::none;
};

Credentials credentials_of(const policy::Protection& protection);
bool relies_on_tls(const policy::Protection& protection);

// Says whether the key is there and of use.
bool check_need(Table& table, std::string_view key, bool is_needed, std::string_view purpose);
// Reads the keys that the side's policy needs of a client. `login` has its name and password.
void settle_initiator(SecurityDraft& side, Table& table, Table& login);

// Puts the policy that `table` names into the side's party, and returns the rest of what it says.
// Nothing if it was refused.
std::optional<policy::Terms> read_security_policy(const EndpointDraft& draft, SecurityDraft& side,
                                                  Table& table);

// Sets the endpoint's `security`, by the policy in `table` or else by `contract`. Updates
// `demanded` to what is left for HTTP and the login.
void settle_security(EndpointDraft& draft, Table& endpoint, Table& table,
                     const std::optional<Contract>& contract, policy::Security& demanded);

// Sets the endpoint's `caller_security`. Returns the version of WS-RM that its policy goes with.
std::optional<RmVersion> settle_caller_security(EndpointDraft& draft, Table& table,
                                                const std::string& public_url);

}  // namespace rmproxy::config
