// The stages of a request of ours, and of the answer to it.
//
//     out:  address -> render -> log in -> inline -> protect -> compress
//     back: verify -> unpack -> hide echoes -> classify
//
// Threads: one at a time.
#pragma once

#include "proxy/channel/channel.h"
#include "proxy/core/runtime/shell.h"
#include "proxy/security/login.h"

namespace rmproxy::channel {

class Bearer;
class SecuredSending;

class Sending {
 public:
  Sending(Channel& channel, std::shared_ptr<const core::Settings> settings,
          core::TransmissionPtr transmission);
  ~Sending();

  bool is_secured() const { return security_ != nullptr; }
  SecuredSending& security() {
    return *security_;
  }                                           // If so, it may have to wait before a request().
  Bearer* bearer() { return bearer_.get(); }  // Null unless it logs in with OAuth2.
  // The bytes that request() has to go through.
  std::size_t effort() const;
  Result<http::Request, http::Failure> request(Instant now);
  // Set if the request must go through negotiate::Logins, which may give a `refusal` for read().
  std::shared_ptr<const security::Login> windows_login() const {
    const bool applies = logs_in_ && endpoint_.login && endpoint_.login->may_be_windows();
    return applies ? endpoint_.login : nullptr;
  }
  void note_refusal(std::string refusal) { refusal_ = std::move(refusal); }
  // Nothing if a further request() is needed first, which must wait until Channel::unsaved is
  // stored.
  std::optional<core::Answer> read(http::Exchanged exchanged, Instant now);

 private:
  bool is_inlined() const;
  Result<> log_in(const security::Login& login, http::Request& request, Instant now);
  bool open(http::ReceivedResponse& response, Instant now);
  void hide_echoes(soap::Fault& fault, const soap::Envelope& envelope) const;

  Channel& channel_;
  std::shared_ptr<const core::Settings> settings_;
  core::TransmissionPtr transmission_;
  const core::EndpointSettings& endpoint_;
  bool is_to_target_;
  bool logs_in_ = false;
  std::shared_ptr<const Url> url_;  // Null if there is none that can be used.
  Addressees::Choice addressee_;
  std::unique_ptr<SecuredSending> security_;
  std::unique_ptr<Bearer> bearer_;
  std::shared_ptr<const Trace> trace_;
  std::unique_ptr<http::Request> logged_in_;  // For the secrets that a fault may repeat.
  std::string refusal_;
};

}  // namespace rmproxy::channel
