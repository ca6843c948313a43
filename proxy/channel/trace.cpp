#include "proxy/channel/trace.h"

#include "base/log.h"
#include "proxy/secrets/echoes.h"
#include "proxy/secrets/redaction.h"

namespace rmproxy::channel {
namespace {

constexpr std::size_t max_traced_body = 3000;  // What fits in a line of the log.

// Of a MIME package, only the first part is shown.
Bytes start_of_envelope(const Chunks& body) {
  std::string start;
  for (const Bytes& chunk : body) start += chunk.view().substr(0, max_traced_body + 1);
  const std::size_t blank_line = start.find("\r\n\r\n");
  if (trim(start).starts_with("--") && blank_line != std::string::npos) {
    start.erase(0, blank_line + 4);
  }
  return Bytes(std::move(start));
}

void log_traced(const std::string& endpoint, const secrets::Secrecy& secrecy, std::string_view title,
                const http::Headers& headers, const Bytes& body) {
  std::string line = secrets::redacted_urls(title, secrecy);
  for (const auto& [name, value] : secrets::redacted(headers, secrecy)) {
    line += fmt::format(" [{}: {}]", name, value);
  }
  log::info({.endpoint = endpoint}, "trace {} {}", line, secrets::redacted(body, max_traced_body, secrecy));
}

}  // namespace

void Trace::set(const std::string& endpoint, bool on) {
  if (on) {
    endpoints_.insert(endpoint);
  } else {
    endpoints_.erase(endpoint);
    std::erase_if(exchanges_, [&](const auto& entry) { return entry.second.endpoint == endpoint; });
  }
}

void Trace::on_arrival(const Arrival& arrival) {
  if (!covers(arrival.endpoint)) return;
  const Bytes& envelope = arrival.decoded.message.envelope.outline.source;
  if (arrival.exchange != ExchangeId::none) {
    exchanges_.emplace(
        arrival.exchange,
        Traced{arrival.endpoint, secrets::with_secrets_of(arrival.headers, {envelope}, secrecy_)});
  }
  log_traced(arrival.endpoint, secrecy_,
             fmt::format("in {}: request from {}", static_cast<std::uint64_t>(arrival.exchange),
                         arrival.peer.address),
             arrival.headers, envelope);
}

void Trace::on_response(ExchangeId exchange, const http::Response& response) {
  if (exchanges_.empty()) return;
  if (const auto entry = exchanges_.extract(exchange)) {
    log_traced(
        entry.mapped().endpoint, entry.mapped().secrecy,
        fmt::format("in {}: response {}", static_cast<std::uint64_t>(exchange), response.status),
        response.headers, start_of_envelope(response.body));
  }
}

void Trace::on_request(const std::string& endpoint, const http::Request& request,
                       std::function<void(Answer&&)>& on_answer) {
  if (!covers(endpoint)) return;
  const std::uint64_t number = ++requests_;
  log_traced(endpoint, secrecy_, fmt::format("out {}: request to {}", number, request.url->text),
             request.headers, start_of_envelope(request.body));
  on_answer = [endpoint, number, secrecy = secrets::with_secrets_of(request.headers, request.body, secrecy_),
               use = std::move(on_answer)](Answer&& answer) {
    const std::string outcome = answer.failure ? "failed: " + answer.failure->cause
                                               : fmt::format("response {}", answer.response.status);
    log_traced(
        endpoint, secrecy, fmt::format("out {}: {}", number, outcome), answer.response.headers,
        answer.decoded ? answer.decoded->message.envelope.outline.source : answer.response.body);
    if (use) use(std::move(answer));
  };
}

}  // namespace rmproxy::channel
