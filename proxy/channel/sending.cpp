#include "proxy/channel/sending.h"

#include <fmt/core.h>

#include "base/digests.h"
#include "proxy/channel/bearer.h"
#include "proxy/channel/classification.h"
#include "proxy/channel/rendering.h"
#include "proxy/channel/secured_sending.h"
#include "proxy/core/deliveries/evidence.h"
#include "proxy/secrets/echoes.h"
#include "proxy/secrets/redaction.h"
#include "proxy/security/login.h"
#include "proxy/soap/compression.h"
#include "proxy/soap/fault_xml.h"
#include "proxy/soap/renewal.h"
#include "proxy/soap/xop.h"

namespace rmproxy::channel {

Sending::Sending(Channel& channel, std::shared_ptr<const core::Settings> settings,
                 core::TransmissionPtr transmission)
    : channel_(channel),
      settings_(std::move(settings)),
      transmission_(std::move(transmission)),
      endpoint_(*transmission_->endpoint) {
  const std::string& address = transmission_->message.to.address;
  const bool is_our_own = transmission_->caller.empty();
  // The target may give its own name as an address, which need not lead to it from here.
  is_to_target_ = address.empty() || (is_our_own && endpoint_.is_name_of_target(address));
  if (is_to_target_) {
    url_ = endpoint_.target;
    if (url_) addressee_ = channel.addressees.choose(endpoint_);
    logs_in_ = true;
  } else if (Result<Url> url = Url::parse(address)) {
    url_ = std::make_shared<const Url>(std::move(*url));
    addressee_ = {url_->text};
    // The target may name an address of its own, but no caller may name one for it.
    logs_in_ = is_our_own && endpoint_.target && endpoint_.target->covers(*url_);
  }
  if (!url_) return;
  if (logs_in_ && endpoint_.login && endpoint_.login->tokens)
    bearer_ = std::make_unique<Bearer>(endpoint_.login->tokens);
  // Under TLS alone, our tokens are as plain as our login is, and go only where that goes.
  const bool may_have_tokens = logs_in_ || !endpoint_.security ||
                               endpoint_.security->protection.binding != policy::Binding::transport;
  const bool is_for_target = is_to_target_ || is_our_own;
  if (may_have_tokens || !is_for_target)
    security_ = SecuredSending::of(channel, *transmission_, is_for_target);
}

Sending::~Sending() = default;

bool Sending::is_inlined() const {
  const core::Outgoing& outgoing = transmission_->message;
  return outgoing.is_reply && core::needs_inlining(*outgoing.message) &&
         !(is_to_target_ && endpoint_.policy.mtom);
}

std::size_t Sending::effort() const {
  if (security_) return effort_to_secure(transmission_->message.size());
  const bool is_repacked = is_inlined() || (is_to_target_ && endpoint_.compress);
  return is_repacked ? transmission_->message.size() : effort_to_convert(transmission_->message);
}

Result<> Sending::log_in(const security::Login& login, http::Request& request, Instant now) {
  if (logs_in_) {
    login.secure(request, now, login.is_in_envelope() ? random_bytes(16) : "");
  } else if (login.is_in_envelope()) {
    soap::renew_credentials(request.headers, request.body, {});  // Its Timestamp was for us.
  }
  Result<> done = bearer_ ? bearer_->authorize(request.headers) : Result<>();
  logged_in_ = std::make_unique<http::Request>(request);
  return done;
}

Result<http::Request, http::Failure> Sending::request(Instant now) {
  if (!url_) return http::Failure{.cause = "there is no usable address to send it to"};
  const core::Outgoing& outgoing = security_ ? security_->next_message() : transmission_->message;
  const bool as_mtom = is_to_target_ && endpoint_.policy.mtom;
  http::Request request = to_request(outgoing, addressee_.to, as_mtom && !security_);
  request.url = url_;
  request.transport = endpoint_.transport;
  request.timeout = transmission_->timeout;
  const security::Login* login = endpoint_.login.get();
  if (outgoing.kind == core::Outgoing::Kind::probe) {
    if (login != nullptr && logs_in_) login->authorize(request.headers);
    // It goes without one too: a service that is taken for down is taken not to have run a message.
    if (bearer_) static_cast<void>(bearer_->authorize(request.headers));
    return request;
  }
  trace_ = nullptr;
  // The entropy that a context's key is made from is not for the trace.
  if (channel_.tracer.is_on() && &outgoing == &transmission_->message) {
    trace_ = channel_.tracer.begin(endpoint_.name, "out", "to " + url_->text, request.headers,
                                   request.body, settings_->secrecy);
  }
  if (login != nullptr) {
    if (const Result<> done = log_in(*login, request, now); !done)
      return http::Failure{.cause = done.error().message};
  }
  if (is_inlined()) soap::inline_parts(request.headers, request.body);
  if (security_ && !security_->protect(request, as_mtom, now)) return http::Failure{};
  if (is_to_target_ && endpoint_.compress) {
    request.headers.push_back({"Content-Encoding", "gzip"});
    request.headers.push_back({"Accept-Encoding", "gzip"});
    request.body = {soap::gzip(request.body)};
  }
  return request;
}

// The reason and the detail become causes, stories and lines of the log. The fault's own bytes stay
// as they are.
void Sending::hide_echoes(soap::Fault& fault, const soap::Envelope& envelope) const {
  constexpr std::size_t longest_reason = 64 << 10;  // Far more than any of those has room for.
  const auto sent = logged_in_ ? *logged_in_ : to_request(transmission_->message, addressee_.to);
  const auto secrecy = secrets::with_secrets_of(sent.headers, sent.body, settings_->secrecy);
  const auto hidden = [&](std::string_view text) {
    return secrets::redacted_text(text.substr(0, longest_reason), secrecy);
  };
  fault.reason = hidden(fault.reason);
  const soap::Span detail = soap::detail_of(envelope.fault(), envelope.version).content();
  fault.detail = hidden(trim(envelope.outline.source.view().substr(detail.begin, detail.size())));
}

// False if it only calls for another token.
bool Sending::open(http::ReceivedResponse& response, Instant now) {
  const bool is_refused = bearer_ && bearer_->is_refused_in(response, now);
  if (security_ && !is_refused) security_->verify(response, settings_->limits.message, now);
  if (security_) security_->blot_out(response);
  if (bearer_) bearer_->blot_out(response);
  return !is_refused;
}

std::optional<core::Answer> Sending::read(http::Exchanged exchanged, Instant now) {
  const bool goes_again = exchanged && !open(*exchanged, now);
  Unpacked answer = unpack(std::move(exchanged), settings_->limits.message);
  if (trace_) {
    trace_->log(
        answer.failure ? "failed: " + answer.failure->cause
                       : fmt::format("response {}", answer.response.status),
        answer.response.headers,
        {answer.decoded ? answer.decoded->message.envelope.outline.source : answer.response.body});
  }
  if (goes_again) return std::nullopt;
  const bool is_guess = is_to_target_ && !endpoint_.other_to.empty() &&
                        transmission_->message.kind != core::Outgoing::Kind::probe;
  if (is_guess && !channel_.addressees.learn(endpoint_.name, addressee_.to, answer) &&
      !addressee_.other.empty()) {
    addressee_ = {addressee_.other};
    return std::nullopt;
  }
  if (answer.decoded && answer.decoded->message.fault) {
    soap::Fault& fault = *answer.decoded->message.fault;
    hide_echoes(fault, answer.decoded->message.envelope);
    // Many services say with an ordinary Sender fault that they did not like our credentials. That
    // is no fault of the message, so it must not become a dead letter.
    const bool had_our_token = logs_in_ && endpoint_.login && endpoint_.login->is_in_envelope();
    if (had_our_token && security::is_about_security(fault)) answer.response.status = 403;
    if (answer.decoded->content.message_pending) answer.response.status = 500;  // Not the poll's.
  }
  const auto classified = [&] {
    core::Answer made =
        classify(std::move(answer), endpoint_.success, transmission_->message.message_id, now);
    if (!refusal_.empty()) made.outcome.cause = refusal_;
    if (made.decoded && std::holds_alternative<rm::Application>(made.decoded->content.body)) {
      made.decoded->evidence = core::evidence_of(made.decoded->message, settings_->audit);
    }
    return made;
  };
  if (security_) return security_->settle(classified(), now);
  return classified();
}

}  // namespace rmproxy::channel
