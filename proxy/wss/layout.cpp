#include "proxy/wss/layout.h"

#include "base/base64.h"
#include "proxy/soap/escape.h"
#include "proxy/wss/names.h"
#include "proxy/wss/refusal.h"

namespace rmproxy::wss {
namespace {

constexpr std::size_t max_security_elements = 32;

}  // namespace

soap::Envelope scanned(Bytes text, const soap::Limits& limits, soap::Scan scan) {
  auto [envelope, refusal] = soap::scan_envelope(std::move(text), limits, scan);
  if (refusal) throw Refusal("{}", refusal->reason);
  return std::move(envelope);
}

bool is_our_security_header(soap::Element block, soap::Version version) {
  return block.is(uri::wsse, "Security") && audience_of(block, version) != soap::Audience::other;
}

std::string_view id_of(soap::Element element) {
  return element.attribute(uri::wsu, "Id").value_or(element.attribute("", "Id").value_or(""));
}

bool can_be_id(std::string_view text) {
  return !text.empty() && text.find_first_of("<>&\" \t\r\n") == std::string_view::npos;
}

std::string bytes_in(soap::Element element) {
  std::optional<std::string> bytes = from_base64(element.text());
  if (!bytes || bytes->empty()) throw Refusal("a value in base64 is missing or garbled");
  return std::move(*bytes);
}

std::string_view algorithm_of(soap::Element method) {
  return method.attribute("", "Algorithm").value_or("");
}

std::string start_tag_of(soap::Element element) {
  const std::size_t begin = element.outer().begin;
  std::string tag(element.outline().source.view().substr(begin, element.content().begin - begin));
  if (element.is_self_closing()) tag.erase(tag.size() - 2, 1);
  return tag;
}

std::string end_tag_of(soap::Element element) {
  std::string tag;
  append(tag, "</", element.prefix(), element.prefix().empty() ? "" : ":", element.name(), ">");
  return tag;
}

Layout::Layout(const soap::Envelope& envelope) {
  add(envelope.body());
  for (const soap::Element block : envelope.header().children()) {
    if (!is_our_security_header(block, envelope.version)) {
      add(block);
    } else if (std::exchange(security_, block)) {
      throw Refusal("it has two Security headers");
    }
  }
  std::size_t count = 0;
  for (const soap::Element element : security_.children()) {
    if (++count > max_security_elements) {
      throw Refusal("its Security header has more than {} elements", max_security_elements);
    }
    add(element);
  }
}

void Layout::add(soap::Element element) {
  const std::string_view id = id_of(element);
  if (!id.empty() && !by_id_.emplace(id, element).second) {
    throw Refusal("two of its elements have the Id {}", soap::excerpt(id));
  }
}

soap::Element Layout::with_id(std::string_view id) const {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? soap::Element() : found->second;
}

soap::Element Layout::referred_to(soap::Element reference) const {
  const std::string_view target = reference.attribute("", "URI").value_or("");
  const soap::Element found = target.starts_with('#') ? with_id(target.substr(1)) : soap::Element();
  if (found) return found;
  throw Refusal("it refers to {}, which is not its Body, a header or a token",
                soap::excerpt(target));
}

Duties::Duties(const Exchange& exchange, const soap::Envelope& plain,
               const policy::Coverage& operation) {
  const soap::Element entry = plain.body().first_child();
  bool is_reliable = false;
  bool is_numbered = false;
  std::string_view action;
  for (const soap::Element block : plain.header().children()) {
    is_reliable = is_reliable || soap::ns::is_reliability(block.ns());
    is_numbered =
        is_numbered || (soap::ns::is_reliability(block.ns()) && block.name() == "Sequence");
    if (soap::ns::is_addressing(block.ns()) && block.name() == "Action") action = block.text();
  }
  // An operation's Body may be empty too.
  const bool is_operation =
      is_numbered && !soap::ns::is_reliability(action.substr(0, action.rfind('/')));
  const bool is_control = entry ? soap::ns::is_reliability(entry.ns()) ||
                                      entry.ns() == uri::trust(exchange.protection().generation)
                                : is_reliable && !is_operation;
  coverage_ = is_control || exchange.is_bootstrap ? &exchange.protection().coverage : &operation;
  signs_all_that_routes_ = is_reliable || is_control || exchange.is_bootstrap;
  // A request for a context holds the secret that its key is made from.
  encrypts_body_ = entry && (exchange.is_bootstrap || coverage_->encrypted_parts.body);
}

bool Duties::signs(soap::Element block) const {
  const bool routes = soap::ns::is_addressing(block.ns()) || soap::ns::is_reliability(block.ns());
  return (routes && signs_all_that_routes_) || encrypts(block) ||
         coverage_->signed_parts.has_header(block.ns(), block.name());
}

bool Duties::encrypts(soap::Element block) const {
  return coverage_->encrypted_parts.has_header(block.ns(), block.name());
}

}  // namespace rmproxy::wss
