#include "proxy/soap/headers.h"

#include <fmt/core.h>

#include <vector>

#include "proxy/soap/addressing_reader.h"
#include "proxy/soap/escape.h"
#include "proxy/soap/namespaces.h"
#include "proxy/soap/splice.h"

namespace rmproxy::soap {
namespace {

constexpr std::size_t max_named_blocks = 16;  // In a MustUnderstand fault.

bool is_known_reliability_block(Element block) {
  const std::string_view name = block.name();
  if (block.ns() == ns::mc) return name == "MessagePending";
  if (block.ns() == ns::netrm) return false;
  return name == "Sequence" || name == "SequenceAcknowledgement" || name == "AckRequested" ||
         name == "SequenceFault" ||
         (block.ns() == ns::rm11 && (name == "UsesSequenceSTR" || name == "UsesSequenceSSL"));
}

bool is_must_understand(const Name& attribute) {
  return attribute.local == "mustUnderstand" && ns::is_soap(attribute.ns);
}

bool is_relayed(Element block, Version version) {
  return version == Version::v1_2 && is_true(block.attribute(ns::soap12, "relay").value_or(""));
}

Fault not_understood(const std::vector<Element>& blocks, Version version) {
  Fault fault{.code = FaultCode::must_understand,
              .reason = "The proxy does not understand a mandatory header that is meant for it:"};
  for (const Element block : blocks) {
    fault.reason += fmt::format(" {} of namespace {};", excerpt(block.name()), excerpt(block.ns()));
    if (version == Version::v1_1) continue;
    std::string& out = fault.header_blocks;
    append(out, "<s:NotUnderstood xmlns:s=\"", ns::soap12, "\"");
    if (!block.ns().empty()) append_binding(out, "q", block.ns());
    append(out, " qname=\"", block.ns().empty() ? "" : "q:", block.name(), "\"/>");
  }
  fault.reason.back() = '.';
  return fault;
}

void take_addressing(Element block, Version version, AddressingReader& reader, Splice& splice) {
  if (reader.read(block)) {
    splice.remove(block.outer());
  } else if (block.attribute(ns::of(version), "mustUnderstand")) {
    splice.retag(block, "", is_must_understand);  // A plain service would have to refuse it.
  }
}

}  // namespace

SortedHeaders sort_headers(const Envelope& envelope, std::string& head) {
  const Version version = envelope.version;
  const Element header = envelope.header();
  const bool has_end_tag = header && !header.is_self_closing();
  SortedHeaders sorted{.tail_begin =
                           has_end_tag ? header.content().end : envelope.body().outer().begin};
  head.reserve(head.size() + sorted.tail_begin);
  Splice splice(head, envelope.outline.source.view(), 0);
  if (header && !has_end_tag) splice.remove(header.outer());

  AddressingReader reader;
  std::vector<Element> unknown;
  const auto note_if_mandatory = [&](Element block) {
    const bool mandatory = is_mandatory(block, version);
    if (mandatory && unknown.size() < max_named_blocks) unknown.push_back(block);
    return mandatory;
  };
  for (const Element block : header.children()) {
    const Audience audience = audience_of(block, version);
    if (audience == Audience::other) continue;
    if (ns::is_addressing(block.ns())) {
      take_addressing(block, version, reader, splice);
    } else if (ns::is_reliability(block.ns())) {
      if (!is_known_reliability_block(block)) note_if_mandatory(block);
      splice.remove(block.outer());
    } else if (block.is(ns::wsse, "Security")) {
      if (!sorted.security) sorted.security.emplace();
      read_security(block, splice.destination_of(block.outer()), *sorted.security);
    } else if (audience == Audience::next && !note_if_mandatory(block) &&
               !is_relayed(block, version)) {
      splice.remove(block.outer());  // SOAP forbids passing on a block that was meant for us.
    }
  }
  splice.copy_to(sorted.tail_begin);

  sorted.addressing = std::move(reader.addressing);
  sorted.action = std::move(reader.action);
  sorted.problem = unknown.empty() ? std::move(reader.problem) : not_understood(unknown, version);
  return sorted;
}

Addressing salvage_addressing(const Envelope& envelope) {
  AddressingReader reader;
  for (const Element block : envelope.header().children()) {
    if (ns::is_addressing(block.ns()) && audience_of(block, envelope.version) != Audience::other) {
      reader.read(block);
    }
  }
  return std::move(reader.addressing);
}

}  // namespace rmproxy::soap
