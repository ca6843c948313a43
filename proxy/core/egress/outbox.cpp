#include "proxy/core/egress/outbox.h"

#include <algorithm>
#include <array>

#include "proxy/secrets/echoes.h"
#include "proxy/core/egress/response_queues.h"
#include "proxy/secrets/redaction.h"
#include "proxy/security/login.h"
#include "proxy/soap/renewal.h"

namespace rmproxy::core {
namespace {

// Many services say with an ordinary Sender fault that they did not like our credentials. That is
// no fault of the message, so it must not become a dead letter.
void treat_security_fault_as_denial(Answer& answer) {
  if (answer.decoded && answer.decoded->message.fault &&
      security::is_about_security(*answer.decoded->message.fault)) {
    answer.response.status = 403;
  }
}

// The reason becomes causes, stories and lines of the log. The fault's own bytes stay as they are.
void hide_echoes(Answer& answer, const http::Headers& headers, const Chunks& body,
                 const secrets::Secrecy& secrecy) {
  constexpr std::size_t longest_reason = 64 << 10;  // Far more than any of those has room for.
  if (!answer.decoded || !answer.decoded->message.fault) return;
  std::string& reason = answer.decoded->message.fault->reason;
  reason = secrets::redacted_text(std::string_view(reason).substr(0, longest_reason),
                         secrets::with_secrets_of(headers, body, secrecy));
}

void log_in(Shell& shell, const security::Login& login, http::Request& request) {
  std::array<unsigned char, 16> nonce{};
  shell.fill_random(nonce);
  login.secure(request, shell.calendar(), std::string(nonce.begin(), nonce.end()));
}

void report_no_address(const Dispatch& dispatch) {
  Answer answer{.failure = http::Failure{.cause = "there is no usable address to send it to"}};
  if (dispatch.on_answer) dispatch.on_answer(std::move(answer));
}

http::Request request_to_target(const EndpointSettings& settings, Outgoing&& message,
                                std::string_view to) {
  http::Request request = to_request(std::move(message), to);
  if (settings.compress) {
    request.headers.push_back({"Content-Encoding", "gzip"});  // The shell does the compressing.
    request.headers.push_back({"Accept-Encoding", "gzip"});
  }
  request.url = settings.target;
  request.transport = settings.transport;
  return request;
}

}  // namespace

void Outbox::respond(ExchangeId exchange, http::Response response) {
  if (exchange == ExchangeId::none) return;
  trace.on_response(exchange, response);
  context_.batcher.then([this, exchange, response = std::move(response)]() mutable {
    context_.shell.respond(exchange, std::move(response));
  });
}

void Outbox::send(const Endpoint& endpoint, const std::string& caller, Dispatch&& dispatch) {
  const std::string& address = dispatch.message.to.address;
  if (soap::kind_of(address) == soap::AddressKind::mailbox) {
    context_.mailboxes->deposit(endpoint, caller, std::move(dispatch));
    return;
  }

  // The target may give its own name as an address, which need not lead to it from here.
  const EndpointSettings& settings = endpoint.settings();
  if (address.empty() || (caller.empty() && settings.is_name_of_target(address))) {
    send_to_target(endpoint, std::move(dispatch));
  } else {
    send_to_address(endpoint, caller, std::move(dispatch));
  }
}

void Outbox::send_to_target(const Endpoint& endpoint, Dispatch&& dispatch) {
  const EndpointSettings& settings = endpoint.settings();
  if (!settings.target) return report_no_address(dispatch);
  if (settings.policy.mtom) {
    dispatch.message.payload = soap::as_mtom(std::move(dispatch.message.payload));
    dispatch.message.wants_inlining = false;
  }
  const auto [to, other_to] = addressees_.choose(settings);
  std::unique_ptr<Guess> guess;
  if (!settings.other_to.empty()) {
    guess = std::make_unique<Guess>(Guess{endpoint.name(), std::string(to), std::string(other_to)});
    if (!other_to.empty()) {
      guess->other_request = request_to_target(settings, Outgoing(dispatch.message), other_to);
      guess->other_request->timeout = dispatch.timeout;
    }
  }
  http::Request request = request_to_target(settings, std::move(dispatch.message), to);
  request.timeout = dispatch.timeout;
  trace.on_request(endpoint.name(), request, dispatch.on_answer);
  if (settings.login) {
    log_in(context_.shell, *settings.login, request);
    if (guess && guess->other_request)
      log_in(context_.shell, *settings.login, *guess->other_request);
  }
  transmit(std::move(request),
           {std::move(dispatch.on_answer), std::move(dispatch.turn), context_.now(),
            settings.login && settings.login->is_in_envelope(), std::move(guess), &endpoint},
           std::move(dispatch.on_departure));
}

void Outbox::send_to_address(const Endpoint& endpoint, const std::string& caller,
                              Dispatch&& dispatch) {
  Result<Url> url = Url::parse(dispatch.message.to.address);
  if (!url) return report_no_address(dispatch);
  http::Request request = to_request(std::move(dispatch.message), url->text);
  request.url = std::make_shared<const Url>(std::move(*url));
  request.transport = endpoint.settings().transport;
  request.timeout = dispatch.timeout;
  trace.on_request(endpoint.name(), request, dispatch.on_answer);
  bool has_our_token = false;
  if (const security::Login* login = endpoint.settings().login.get()) {
    // The target may name an address of its own, but no caller may name one for it.
    const std::shared_ptr<const Url>& target = endpoint.settings().target;
    if (caller.empty() && target && target->covers(*request.url)) {
      log_in(context_.shell, *login, request);
      has_our_token = login->is_in_envelope();
    } else if (login->is_in_envelope()) {
      soap::renew_credentials(request.headers, request.body, {});  // Its Timestamp was for us.
    }
  }
  transmit(std::move(request),
           {std::move(dispatch.on_answer), std::move(dispatch.turn), context_.now(), has_our_token,
            nullptr, &endpoint},
           std::move(dispatch.on_departure));
}

void Outbox::transmit(http::Request request, std::function<void(Answer&&)> on_answer) {
  transmit(std::move(request), {.on_answer = std::move(on_answer), .since = context_.now()}, {});
}

void Outbox::transmit(http::Request&& request, InFlight&& in_flight,
                       std::function<bool()> on_departure) {
  const TransmissionId transmission{++last_transmission_};
  in_flight.sent_headers = request.headers;
  in_flight.sent_body = request.body;
  in_flight_.emplace(transmission, std::move(in_flight));
  context_.batcher.then([this, transmission, request = std::move(request),
                         on_departure = std::move(on_departure)]() mutable {
    if (on_departure) on_departure();
    context_.shell.transmit(transmission, std::move(request));
  });
}

bool Outbox::try_other_addressee(InFlight& in_flight, const Answer& answer) {
  Guess* guess = in_flight.guess.get();
  if (guess == nullptr) return false;
  addressees_.on_answer(guess->endpoint, guess->to, answer);
  if (!guess->other_request || !is_misaddressed(answer)) return false;
  http::Request request = std::move(*guess->other_request);
  guess->other_request.reset();
  guess->to = guess->other_to;
  transmit(std::move(request), std::move(in_flight), {});
  return true;
}

void Outbox::on_answer(TransmissionId transmission, Answer&& answer) {
  const auto entry = in_flight_.extract(transmission);
  if (!entry || try_other_addressee(entry.mapped(), answer)) return;
  const auto& [on_answer, turn, since, has_our_token, guess, endpoint, headers, body] =
      entry.mapped();
  hide_echoes(answer, headers, body, context_.settings.secrecy);
  if (has_our_token) treat_security_fault_as_denial(answer);
  answer.took = context_.now() - since;
  if (turn.service) turn.service->end(turn, answer);
  if (on_answer) on_answer(std::move(answer));
}

bool Outbox::is_idle(const Endpoint& endpoint) const {
  return std::ranges::none_of(
      in_flight_, [&](const auto& entry) { return entry.second.endpoint == &endpoint; });
}

}  // namespace rmproxy::core
