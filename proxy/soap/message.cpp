#include "proxy/soap/message.h"

#include <fmt/core.h>

#include "proxy/soap/compression.h"
#include "proxy/soap/envelope_scanner.h"
#include "proxy/soap/escape.h"
#include "proxy/soap/fault_xml.h"
#include "proxy/soap/filling.h"
#include "proxy/soap/headers.h"
#include "proxy/soap/media_type.h"
#include "proxy/soap/namespaces.h"
#include "proxy/soap/package.h"
#include "proxy/soap/splice.h"

namespace rmproxy::soap {
namespace {

// For answering a message whose envelope does not tell.
Version version_suggested_by(std::string_view content_type) {
  const auto names_soap12 = [](std::string_view type) {
    return equal_ignoring_case(media_type_in(type), media_type_of(Version::v1_2));
  };
  const bool is_soap12 = names_soap12(content_type) ||
                         names_soap12(parameter_in(content_type, "type")) ||
                         names_soap12(parameter_in(content_type, "start-info"));
  return is_soap12 ? Version::v1_2 : Version::v1_1;
}

std::string_view soap_action_in(const http::Headers& headers) {
  const std::string_view value = trim(http::find(headers, "SOAPAction"));
  const bool is_quoted = value.size() >= 2 && value.starts_with('"') && value.ends_with('"');
  return is_quoted ? trim(value.substr(1, value.size() - 2)) : value;
}

// The action in HTTP, from where this version of SOAP puts it.
std::string transport_action(Version version, const http::Headers& headers,
                             const Package& package) {
  if (version == Version::v1_1) return std::string(soap_action_in(headers));
  std::string action = package.action(http::find(headers, "Content-Type"));
  if (const std::string_view trimmed = trim(action); trimmed.size() != action.size()) {
    return std::string(trimmed);
  }
  return action;
}

std::optional<Fault> check_action(const SortedHeaders& sorted, std::string_view in_http) {
  if (sorted.action.empty() || in_http.empty() || in_http == sorted.action ||
      in_http == action_for_http(sorted.action)) {
    return std::nullopt;
  }
  // RM's own messages end here, and Metro sends them with a placeholder or another message's
  // action.
  if (sorted.action.starts_with(ns::rm10) || sorted.action.starts_with(ns::rm11))
    return std::nullopt;
  return invalid_header(sorted.addressing.version.value_or(AddressingVersion::v2005_08), "Action",
                        "ActionMismatch",
                        fmt::format("wsa:Action is {}, but the action in the HTTP headers is {}.",
                                    excerpt(sorted.action), excerpt(in_http)));
}

Unreadable unreadable(Fault fault, Version version, const Addressing& addressing) {
  return {std::move(fault), version, addressing.version, addressing.message_id};
}

}  // namespace

Result<Message, Unreadable> read_message(const http::Headers& headers, const Bytes& body, Role role,
                                         const Limits& limits) {
  const std::string_view content_type = http::find(headers, "Content-Type");
  const auto plain =
      decompress(body, http::find(headers, "Content-Encoding"), limits.max_message_size);
  if (!plain) return Unreadable{plain.error(), version_suggested_by(content_type)};
  const auto package = Package::open(content_type, *plain, limits.max_message_size);
  if (!package) return Unreadable{package.error(), version_suggested_by(content_type)};

  auto [envelope, refusal] = scan_envelope(package->envelope(), limits);
  const Version version = envelope.version;
  if (refusal) {
    return unreadable(std::move(*refusal),
                      envelope.root() ? version : version_suggested_by(content_type),
                      salvage_addressing(envelope));
  }

  std::string head = package->opening(version);
  SortedHeaders sorted = sort_headers(envelope, head);
  if (role == Role::request) {
    if (!sorted.problem) {
      sorted.problem = check_action(sorted, transport_action(version, headers, *package));
    }
    if (sorted.problem) return unreadable(std::move(*sorted.problem), version, sorted.addressing);
  }
  // People put the action where the other version wants it, too.
  for (const Version place : {version, version == Version::v1_1 ? Version::v1_2 : Version::v1_1}) {
    if (sorted.action.empty()) sorted.action = transport_action(place, headers, *package);
  }

  const Element soap_body = envelope.body();
  const Element first = soap_body.first_child();
  const Element fault = envelope.fault();
  return Message{.payload = package->close(version, std::move(head),
                                           package->envelope().slice(sorted.tail_begin)),
                 .addressing = std::move(sorted.addressing),
                 .action = std::move(sorted.action),
                 .body_element = {std::string(first.ns()), std::string(first.name())},
                 .fault = fault ? std::optional(read_fault(fault, version)) : std::nullopt,
                 .body_begin = soap_body.content().begin - sorted.tail_begin,
                 .body_end = soap_body.content().end - sorted.tail_begin,
                 .security = std::move(sorted.security),
                 .envelope = std::move(envelope)};
}

Result<Message, Unreadable> read_again(const Payload& payload, const Limits& limits) {
  http::Response stored;
  fill(stored, payload, {});
  return read_message(stored.headers, Bytes(join(stored.body)), Role::response, limits);
}

void remove_credentials(Message& message) {
  if (!message.security) return;
  std::string head;
  Splice splice(head, message.payload.head.view(), 0);
  for (const Span span : std::exchange(message.security->credentials, {})) splice.remove(span);
  splice.copy_to(message.payload.head.size());
  message.payload.head = Bytes(std::move(head));
}

}  // namespace rmproxy::soap
