#include "proxy/channel/trace.h"

#include "base/log.h"
#include "proxy/secrets/echoes.h"
#include "proxy/secrets/redaction.h"

namespace rmproxy::channel {
namespace {

constexpr std::size_t max_traced_body = 3000;  // What fits in a line of the log.

// Of a MIME package, only the first part is shown.
Bytes start_of_envelope(const Chunks& body) {
  if (body.size() == 1 && body.front().view().starts_with('<')) return body.front();
  std::string start;
  for (const Bytes& chunk : body) start += chunk.view().substr(0, max_traced_body + 1);
  const std::size_t blank_line = start.find("\r\n\r\n");
  if (trim(start).starts_with("--") && blank_line != std::string::npos) {
    start.erase(0, blank_line + 4);
  }
  return Bytes(std::move(start));
}

}  // namespace

void Trace::log(std::string_view what, const http::Headers& headers, const Chunks& body) const {
  std::string line = secrets::redacted_urls(what, secrecy);
  for (const auto& [name, value] : secrets::redacted(headers, secrecy)) {
    line += fmt::format(" [{}: {}]", name, value);
  }
  log::info({.endpoint = endpoint}, "trace {}: {} {}", label, line,
            secrets::redacted(start_of_envelope(body), max_traced_body, secrecy));
}

void Tracer::set(const std::string& endpoint, bool on) {
  const std::lock_guard lock(mutex_);
  on ? void(endpoints_.insert(endpoint)) : void(endpoints_.erase(endpoint));
  is_on_ = !endpoints_.empty();
}

void Tracer::clear() {
  const std::lock_guard lock(mutex_);
  endpoints_.clear();
}

std::shared_ptr<const Trace> Tracer::begin(const std::string& endpoint, std::string_view way,
                                           std::string_view partner, const http::Headers& headers,
                                           const Chunks& body, const secrets::Secrecy& secrecy) {
  std::unique_lock lock(mutex_);
  if (!endpoints_.contains(endpoint)) return nullptr;
  Trace trace{endpoint, fmt::format("{} {}", way, ++exchanges_), secrecy};
  lock.unlock();
  trace.log(fmt::format("request {}", partner), headers, body);
  trace.secrecy = secrets::with_secrets_of(headers, body, secrecy);
  return std::make_shared<const Trace>(std::move(trace));
}

}  // namespace rmproxy::channel
