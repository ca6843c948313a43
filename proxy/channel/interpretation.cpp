#include "proxy/channel/interpretation.h"

#include "base/digests.h"
#include "proxy/core/runtime/passed_headers.h"
#include "proxy/routing/properties.h"
#include "proxy/secrets/redaction.h"
#include "proxy/soap/media_type.h"

namespace rmproxy::channel {
namespace {

// Metro offers Fast Infoset, and given the offer answers in it, which we cannot read.
bool invites_binary_xml(std::string_view name, std::string_view value) {
  return equal_ignoring_case(name, "Accept") && value.find("fastinfoset") != std::string_view::npos;
}

bool asks_for_ticket(const http::Header& header) {
  return equal_ignoring_case(header.name, "Prefer") &&
         !std::ranges::search(header.value, std::string_view("respond-async"), {}, to_lower)
              .empty();
}

// Of its Action, Body and attachments. A repeat may have other headers and another MIME boundary.
std::string content_digest(const soap::Message& message) {
  std::string_view tail = message.payload.tail.view();
  std::string digests =
      digest_of(tail.substr(message.body_begin, message.body_end - message.body_begin));
  if (!message.payload.multipart_type.empty()) {
    const std::string delimiter =
        "\n--" + soap::parameter_in(message.payload.multipart_type, "boundary");
    for (std::size_t end = tail.find(delimiter); end != std::string_view::npos;) {
      tail.remove_prefix(end + delimiter.size());
      end = tail.find(delimiter);
      digests += digest_of(tail.substr(0, end));
    }
  }
  return digest_of(digests + message.action);
}

// What the target may know a user by, beyond what makes the caller.
std::string further_credentials(const core::Arrival& arrival, const http::Headers& headers) {
  std::string all;
  for (const auto& [name, value] : headers) {
    if (!equal_ignoring_case(name, core::idempotency_header) &&
        secrets::is_named_like_a_secret(name) &&
        !(equal_ignoring_case(name, "Authorization") && arrival.peer.name.empty())) {
      core::append_header(all, name, value);
    }
  }
  if (const std::optional<soap::Security>& security = arrival.decoded.message.security;
      security && security->token) {
    const soap::UsernameToken& token = *security->token;
    // A digest differs each time.
    core::append_header(all, token.user, token.type.ends_with("Digest") ? "" : token.password);
  }
  return all;
}

core::RepeatMarks repeat_marks(const core::Arrival& arrival, const http::Headers& headers) {
  const soap::Message& message = arrival.decoded.message;
  const std::string_view key = http::find(headers, core::idempotency_header);
  if (key.empty() && message.addressing.message_id.empty()) return {};
  return {key.empty() ? message.addressing.message_id : std::string(key), !key.empty(),
          content_digest(message), further_credentials(arrival, headers)};
}

}  // namespace

std::string passed_headers(const http::Headers& headers) {
  std::string lines;
  for (const auto& [name, value] : headers) {
    // Many servers take an underscore in a name for a hyphen.
    if (!http::is_rewritten(name) && !invites_binary_xml(name, value) &&
        !http::is_one_of(name, {"Date", "Digest", "Prefer", "Preference-Applied",
                                core::caller_header, "Rmproxy_Caller", "Rmproxy.Caller"})) {
      core::append_header(lines, name, value);
    }
  }
  return lines;
}

void interpret(core::Arrival& arrival, const core::EndpointSettings& endpoint,
               http::Headers headers) {
  const soap::Message& message = arrival.decoded.message;
  if (endpoint.properties)
    arrival.reading = endpoint.properties->read(message.body_element, message.payload);
  if (arrival.side == core::Side::target) return;  // Its headers are for us, and may hold secrets.
  if (endpoint.publishes) {
    for (const auto& [name, value] : headers) {
      if (equal_ignoring_case(name, core::trail_header)) append(arrival.trail, value, ",");
    }
    http::erase(headers, core::trail_header);
  }
  arrival.wants_ticket = std::ranges::any_of(headers, asks_for_ticket);
  if (!arrival.decoded.content.sequence) arrival.repeat = repeat_marks(arrival, headers);
  arrival.headers = passed_headers(headers);
}

}  // namespace rmproxy::channel
