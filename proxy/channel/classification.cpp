#include "proxy/channel/classification.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "proxy/channel/interpretation.h"
#include "proxy/core/runtime/passed_headers.h"
#include "proxy/security/dates.h"
#include "proxy/security/login.h"
#include "proxy/soap/namespaces.h"

namespace rmproxy::channel {
namespace {

using core::Outcome;
using core::Presence;
using enum Outcome::Kind;
using Check = Outcome::Check;

constexpr std::size_t page_sample = 16 << 10;
constexpr Duration longest_retry_after = std::chrono::hours(1);

bool is_among(int status, std::initializer_list<int> statuses) {
  return std::ranges::find(statuses, status) != statuses.end();
}

// `words` are in lower case.
bool has_any_of(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) {
    return !std::ranges::search(text, word, {}, to_lower).empty();
  });
}

// PHP prints its warnings as HTML around the envelope of a service that did run.
bool is_web_page(const http::ReceivedResponse& response) {
  const std::string_view type = http::find(response.headers, "Content-Type");
  const bool is_called_html = has_any_of(type, {"html"});
  if (!http::find(response.headers, "Content-Encoding").empty()) return is_called_html;
  const std::string_view start = response.body.view().substr(0, page_sample);
  if (has_any_of(start, {":envelope", "<envelope"})) return false;
  const std::string_view first = trim(start).substr(0, 17);  // Room for a byte order mark.
  return has_any_of(first, {"<!doctype html", "<html"}) ||
         (is_called_html && has_any_of(start, {"<html", "<head>", "<body", "<h1", "<form "}));
}

bool is_word_for_success(std::string_view body) {
  body = trim(body.starts_with("\xEF\xBB\xBF") ? body.substr(3) : body);
  if (body.ends_with('.') || body.ends_with('!')) body.remove_suffix(1);
  if (body.size() > 2 && body.starts_with('"') && body.ends_with('"')) {
    body = body.substr(1, body.size() - 2);
  }
  return http::is_one_of(body, {"", "ok", "200 ok", "accepted", "202 accepted", "received",
                                "success", "done", "true", "ack"});
}

// Envoy, Varnish (and so Fastly) and Heroku's router say 503 where others say 502, also when the
// service failed after it had the request.
bool is_gateway_failure(const http::ReceivedResponse& response) {
  const auto header = [&](std::string_view name) { return http::find(response.headers, name); };
  if (!header("x-envoy-upstream-service-time").empty() || !header("x-envoy-overloaded").empty()) {
    return false;
  }
  return has_any_of(header("Server"), {"envoy", "varnish"}) ||
         has_any_of(header("Proxy-Status"),
                    {"=connection_terminated", "=connection_read_timeout", "=http_"}) ||
         has_any_of(response.body.view().substr(0, page_sample),
                    {"upstream connect error or disconnect", "herokucdn.com/error-pages"});
}

// These are about the address, the protocol or the load, and come before any service runs. Those
// from 521 up are Cloudflare's for an origin that it could not reach.
bool says_not_now(int status) {
  return (status / 100 == 3 && status != 303) ||
         is_among(status, {404, 405, 408, 410, 421, 425, 426, 429, 501, 505, 509, 511, 521, 523,
                           525, 526, 529, 530});
}

Outcome judge_status(const http::ReceivedResponse& response) {
  const int status = response.status;
  if (status == 401 || status == 407) return {denied};
  if (status == 403) return {denied, Check::other_messages};  // A firewall may dislike its content.
  if (says_not_now(status)) return {not_taken};
  if (is_among(status, {502, 520, 522})) return {in_doubt, Check::probe};
  if (status == 503) {
    if (is_gateway_failure(response)) return {in_doubt, Check::probe};
    const bool names_a_time = !http::find(response.headers, "Retry-After").empty();
    return {not_taken, names_a_time ? Check::none : Check::probe};
  }
  // A web server's own 400 may be for every message, as when it wants TLS.
  if (status == 400 && is_web_page(response)) return {bad_message, Check::other_messages};
  if (is_among(status, {400, 413, 414, 415, 422, 431})) return {bad_message};
  if (status / 100 == 4 && status != 499) return {not_taken, Check::other_messages};
  return {in_doubt};
}

// Such a Sender fault is about the way to the service, and may meet every message.
bool is_about_the_address(const soap::Fault& fault) {
  return std::ranges::any_of(fault.subcodes, [](const QName& code) {
    return soap::ns::is_addressing(code.ns) && code.name == "DestinationUnreachable";
  });
}

Outcome judge_fault(const soap::Fault& fault, const http::ReceivedResponse& response) {
  const int status = response.status;
  const bool blames_receiver = fault.code == soap::FaultCode::receiver;
  if (fault.outcome == soap::Outcome::unknown) return {in_doubt};
  if (status == 403 && security::is_about_security(fault)) return {denied};
  if (status == 503) return {not_taken};
  if (status == 404 && !blames_receiver && fault.outcome == soap::Outcome::unstated) {
    return {not_taken, Check::other_messages};
  }
  // Gateways write faults too, so here the status says more.
  if (is_among(status, {401, 403, 404, 407, 408, 429, 502, 504})) return judge_status(response);
  if (blames_receiver || is_about_the_address(fault)) return {service_fault, Check::other_messages};
  return {bad_message};
}

Outcome described(Outcome outcome, const http::ReceivedResponse& response, std::string_view rest) {
  outcome.cause = fmt::format("the receiver answered HTTP {}{}", response.status, rest);
  return outcome;
}

Outcome judge(const Unpacked& answer, core::Success success) {
  if (answer.failure) {
    const bool written = answer.failure->kind != http::Failure::Kind::not_sent;
    return {.kind = written ? in_doubt : not_taken, .cause = answer.failure->cause};
  }
  const http::ReceivedResponse& response = answer.response;
  if (answer.decoded && answer.decoded->message.fault) {
    return outcome_of(*answer.decoded->message.fault, response);
  }
  if (response.status / 100 != 2) return described(judge_status(response), response, {});
  if (answer.decoded || success == core::Success::any_2xx ||
      is_word_for_success(response.body.view())) {
    return {};
  }
  if (is_web_page(response)) return described({not_taken}, response, " with a web page");
  return described({in_doubt}, response,
                   " with a body that is no SOAP envelope; if that is how it says that all went "
                   R"(well, set success = "any-2xx")");
}

Presence presence_in(const Unpacked& answer) {
  if (answer.failure) {
    return answer.failure->kind == http::Failure::Kind::not_sent ? Presence::down
                                                                 : Presence::silent;
  }
  const int status = answer.response.status;
  if (is_among(status, {502, 503, 521, 522, 523, 525, 526, 530})) return Presence::down;
  return is_among(status, {504, 520, 524}) ? Presence::silent : Presence::up;
}

std::optional<Duration> retry_after(const Unpacked& answer, Instant calendar) {
  const http::Headers& headers = answer.response.headers;
  const std::string_view value = trim(http::find(headers, "Retry-After"));
  if (value.empty()) return std::nullopt;
  if (const auto seconds = parse_integer<std::uint32_t>(value)) {
    return std::min<Duration>(std::chrono::seconds(*seconds), longest_retry_after);
  }
  const std::optional<Instant> date = security::parse_http_date(value);
  if (!date) return std::nullopt;
  // By the sender's own clock, if it shows it.
  const Instant now = security::parse_http_date(http::find(headers, "Date")).value_or(calendar);
  return std::clamp(*date - now, Duration(0), longest_retry_after);
}

core::Contact contact_in(const Unpacked& answer) {
  using enum http::Failure::Kind;
  if (!answer.failure) return core::Contact::answered;
  if (answer.failure->kind == not_sent) return core::Contact::not_sent;
  return answer.failure->kind == timed_out ? core::Contact::timed_out : core::Contact::broken;
}

bool is_reply(const core::Decoded& decoded, int status, std::string_view request_id) {
  const soap::Message& message = decoded.message;
  return std::holds_alternative<rm::Application>(decoded.content.body) &&
         (decoded.content.sequence || !message.body_element.name.empty() ||
          (status == 200 && message.addressing.relates_to == request_id));
}

core::Answer::Passed passed_in(http::ReceivedResponse&& response, bool is_soap) {
  core::Answer::Passed passed{.status = response.status, .body = std::move(response.body)};
  http::Headers& headers = response.headers;
  for (http::Header& header : headers) {
    if (equal_ignoring_case(header.name, "Set-Cookie"))
      passed.cookies.push_back(std::move(header.value));
  }
  if (!passed.cookies.empty()) http::erase(headers, "Set-Cookie");
  passed.headers = passed_headers(headers);
  if (is_soap || passed.body.empty()) return passed;
  passed.content_type = http::find(headers, "Content-Type");
  if (const auto coding = http::find(headers, "Content-Encoding"); !coding.empty()) {
    core::append_header(passed.headers, "Content-Encoding", coding);
  }
  return passed;
}

}  // namespace

Outcome outcome_of(const soap::Fault& fault, const http::ReceivedResponse& response) {
  return described(
      judge_fault(fault, response), response,
      fmt::format(" with a {} fault: {}",
                  fault.code == soap::FaultCode::receiver ? "Receiver" : "Sender", fault.reason));
}

core::Answer classify(Unpacked&& unpacked, core::Success success, std::string_view request_id,
                      Instant now) {
  auto& [failure, response, decoded] = unpacked;
  const int status = response.status;
  const bool is_soap = decoded.has_value();
  const core::Contact contact = contact_in(unpacked);
  return {
      .contact = contact,
      .outcome = judge(unpacked, success),
      .presence = presence_in(unpacked),
      .is_empty = decoded ? status == 202 && decoded->message.body_element.name.empty()
                          : status == 202 || response.body.empty(),
      .is_reply = decoded && is_reply(*decoded, status, request_id),
      .suggests_overload = contact == core::Contact::timed_out || is_among(status, {429, 503, 504}),
      .refuses_soap_version = status == 415,
      .retry_after = retry_after(unpacked, now),
      .decoded = std::move(decoded),
      .passed = passed_in(std::move(response), is_soap)};
}

}  // namespace rmproxy::channel
