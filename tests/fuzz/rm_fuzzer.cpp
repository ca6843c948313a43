// libFuzzer target: RM content that is read can be written, and writing what is then read gives
// the same bytes. Content that is refused gets a readable fault.
//
// The input is an envelope.

#include <cstdint>
#include <cstdlib>

#include "proxy/rm/codec.h"
#include "proxy/soap/fault_xml.h"
#include "proxy/soap/filling.h"

namespace rmproxy::rm {
namespace {

void insist(bool condition) {
  if (!condition) std::abort();
}

std::string envelope_with(const soap::Payload& payload, std::string blocks) {
  http::Response response;
  soap::fill(response, payload, std::move(blocks));
  return join(response.body);
}

Content content_in(const std::string& xml) {
  const auto message = soap::read_message({}, Bytes(xml), soap::Role::response, {});
  insist(static_cast<bool>(message));
  auto content = read_content(*message);
  insist(static_cast<bool>(content));
  return std::move(*content);
}

// Each copy of a reference parameter gains declarations, so they are left out of the comparison.
void drop_parameters(Body& body) {
  if (auto* create = std::get_if<CreateSequence>(&body)) {
    create->acks_to.parameter_headers.clear();
    if (create->offer && create->offer->endpoint)
      create->offer->endpoint->parameter_headers.clear();
  } else if (auto* response = std::get_if<CreateSequenceResponse>(&body);
             response != nullptr && response->accept) {
    response->accept->parameter_headers.clear();
  }
}

std::string rewritten(const Dialect& dialect, Content content) {
  drop_parameters(content.body);
  const bool is_application = std::holds_alternative<Application>(content.body);
  const std::string action = is_application ? "urn:do" : action_of(dialect, content);
  std::string blocks;
  soap::write_addressing(blocks, dialect.soap, {.version = dialect.addressing, .action = action});
  write_headers(blocks, dialect, content);
  return envelope_with(make_payload(dialect, content.body), std::move(blocks));
}

void check_content(const Bytes& input) {
  const auto message = soap::read_message({}, input, soap::Role::request, {1 << 16});
  if (!message) return;
  const auto content = read_content(*message);
  if (!content) {
    content_in(
        envelope_with(soap::make_payload(message->payload.version, content.error(), ""), ""));
    return;
  }
  // The proxy never polls by Identifier.
  const auto* poll = std::get_if<MakeConnection>(&content->body);
  if (poll != nullptr && poll->address.empty()) return;

  const Dialect dialect{content->version.value_or(Version::v1_1), message->payload.version};
  const std::string once = rewritten(dialect, *content);
  insist(rewritten(dialect, content_in(once)) == once);
}

}  // namespace
}  // namespace rmproxy::rm

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  rmproxy::rm::check_content(rmproxy::Bytes(std::string(data, data + size)));
  return 0;
}
