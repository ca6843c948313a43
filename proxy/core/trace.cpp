#include "proxy/core/trace.h"

#include "base/log.h"
#include "proxy/core/redaction.h"

namespace rmproxy::core {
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

void log_traced(const std::string& endpoint, std::string line, const http::Headers& headers,
                const Bytes& body) {
  for (const auto& [name, value] : redacted(headers)) line += fmt::format(" [{}: {}]", name, value);
  log::info({.endpoint = endpoint}, "trace {} {}", line, redacted(body, max_traced_body));
}

}  // namespace

void Trace::set(const std::string& endpoint, bool on) {
  if (on) {
    endpoints_.insert(endpoint);
  } else {
    endpoints_.erase(endpoint);
    std::erase_if(exchanges_, [&](const auto& entry) { return entry.second == endpoint; });
  }
}

void Trace::on_arrival(const Arrival& arrival) {
  if (!covers(arrival.endpoint)) return;
  if (arrival.exchange != ExchangeId::none) exchanges_.emplace(arrival.exchange, arrival.endpoint);
  log_traced(arrival.endpoint,
             fmt::format("in {}: request from {}", static_cast<std::uint64_t>(arrival.exchange),
                         arrival.peer.address),
             arrival.headers, arrival.decoded.message.envelope.outline.source);
}

void Trace::on_response(ExchangeId exchange, const http::Response& response) {
  if (exchanges_.empty()) return;
  if (const auto entry = exchanges_.extract(exchange)) {
    log_traced(
        entry.mapped(),
        fmt::format("in {}: response {}", static_cast<std::uint64_t>(exchange), response.status),
        response.headers, start_of_envelope(response.body));
  }
}

void Trace::on_request(const std::string& endpoint, const http::Request& request,
                       std::function<void(Answer&&)>& on_answer) {
  if (!covers(endpoint)) return;
  const std::uint64_t number = ++requests_;
  log_traced(endpoint, fmt::format("out {}: request to {}", number, request.url->text),
             request.headers, start_of_envelope(request.body));
  on_answer = [endpoint, number, use = std::move(on_answer)](Answer&& answer) {
    const std::string outcome = answer.failure ? "failed: " + answer.failure->cause
                                               : fmt::format("response {}", answer.response.status);
    log_traced(
        endpoint, fmt::format("out {}: {}", number, outcome), answer.response.headers,
        answer.decoded ? answer.decoded->message.envelope.outline.source : answer.response.body);
    if (use) use(std::move(answer));
  };
}

}  // namespace rmproxy::core
