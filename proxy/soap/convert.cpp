// Moves a message from one version of SOAP to the other.
//
// The new Envelope, Header and Body take a prefix that the message does not use, so every prefix
// that the content relies on keeps its meaning.

#include <algorithm>

#include "proxy/soap/envelope_scanner.h"
#include "proxy/soap/escape.h"
#include "proxy/soap/fault_xml.h"
#include "proxy/soap/namespaces.h"
#include "proxy/soap/package.h"
#include "proxy/soap/payload.h"
#include "proxy/soap/splice.h"

namespace rmproxy::soap {
namespace {

// Each entry of a Fault's detail repeats the declarations in scope. This bounds what that adds.
constexpr std::size_t max_detail_growth = 1 << 20;
// Each is a pass over the Body. Further prefixes are simply kept.
constexpr int max_prefix_searches = 4;

bool is_soap_attribute(const Name& attribute) { return ns::is_soap(attribute.ns); }

// Whether "prefix:" starts a word somewhere in `content`.
bool may_use_prefix(std::string_view content, std::string_view prefix) {
  for (std::size_t colon = 0; (colon = content.find(':', colon + 1)) != std::string_view::npos;) {
    const std::string_view before = content.substr(0, colon);
    if (!before.ends_with(prefix)) continue;
    const char previous = colon > prefix.size() ? to_lower(before[colon - prefix.size() - 1]) : ' ';
    if (previous < 'a' || previous > 'z') return true;
  }
  return false;
}

class Conversion {
 public:
  Conversion(const Envelope& envelope, Version target)
      : envelope_(envelope),
        source_(envelope.outline.source.view()),
        target_(target),
        prefix_(envelope.outline.unused_prefix("env")) {}

  Result<Payload> into(const Package& package) const {
    const Element root = envelope_.root();
    const Element body = envelope_.body();
    for (const Element section : root.children()) {
      if (section.outer().begin > body.outer().begin) {
        return Error{"SOAP 1.2 has no place for " + excerpt(section.name()) +
                     ", which follows the Body"};
      }
    }
    std::string head = package.opening(target_);
    append(head, "<", prefix_, ":Envelope");
    append_binding(head, prefix_, ns::of(target_));
    for (const Binding& binding : root.bindings()) {
      if (binding.uri != root.ns()) append_binding(head, binding.prefix, binding.uri);
    }
    append_attributes(head, root, is_soap_attribute);
    head += '>';
    open_section(head, "Header", envelope_.header(), header_blocks());

    std::string rest;
    append(rest, "</", prefix_, ":Header>");
    if (const Element fault = envelope_.fault()) {
      const Result<std::string> content = body_with_new(fault);
      if (!content) return content.error();
      open_section(rest, "Body", body, *content);
    } else {
      open_section(rest, "Body", body, source_.substr(body.content().begin, body.content().size()));
    }
    append(rest, "</", prefix_, ":Body></", prefix_, ":Envelope>");
    return package.close(target_, std::move(head), Bytes(std::move(rest)));
  }

 private:
  // Writes the start tag and the content. The old envelope's namespace is declared only where it
  // may be used, because gSOAP takes a declaration of it for the message's version.
  void open_section(std::string& out, std::string_view name, Element old,
                    std::string_view content) const {
    int searches = 0;
    const auto is_needed = [&](const Binding& binding) {
      return binding.uri != ns::of(envelope_.version) || binding.prefix.empty() ||
             ++searches > max_prefix_searches || may_use_prefix(content, binding.prefix);
    };
    out.reserve(out.size() + content.size() + 1024);
    append(out, "<", prefix_, ":", name);
    for (const Binding& binding : old.inherited_bindings()) {
      if (binding.uri == old.ns() && old && is_needed(binding)) {
        append_binding(out, binding.prefix, binding.uri);
      }
    }
    for (const Binding& binding : old.bindings()) {
      if (is_needed(binding)) append_binding(out, binding.prefix, binding.uri);
    }
    append_attributes(out, old, is_soap_attribute);
    append(out, ">", content);
  }

  std::string header_blocks() const {
    const Element header = envelope_.header();
    std::string out;
    Splice splice(out, source_, header.content().begin);
    for (const Element block : header.children()) {
      if (std::ranges::any_of(block.attributes(), is_soap_attribute, &Attribute::name)) {
        splice.retag(block, translated_attributes(block), is_soap_attribute);
      }
    }
    splice.copy_to(header.content().end);
    return out;
  }

  std::string translated_attributes(Element block) const {
    const Version version = envelope_.version;
    std::string out;
    const auto add = [&](std::string_view name, std::string_view value) {
      append_attribute(out, prefix_ + ':' + std::string(name), value);
    };
    if (is_mandatory(block, version)) add("mustUnderstand", "1");
    if (const Audience audience = audience_of(block, version);
        audience != Audience::ultimate_receiver) {
      add(role_attribute(target_),
          audience == Audience::next
              ? next_role(target_)
              : block.attribute(ns::of(version), role_attribute(version)).value_or(""));
    }
    if (const auto style = block.attribute(ns::of(version), "encodingStyle")) {
      add("encodingStyle", *style);
    }
    return out;
  }

  Result<std::string> body_with_new(Element old) const {
    Fault fault = read_fault(old, envelope_.version);
    const Element detail = detail_of(old, envelope_.version);
    Splice entries(fault.detail, source_, detail.content().begin);
    for (const Element entry : detail.children()) {
      entries.retag(entry, inherited_declarations(entry));
      if (fault.detail.size() > detail.content().size() + max_detail_growth) {
        return Error{
            "the Fault's detail has too many entries to move to the other version of SOAP"};
      }
    }
    entries.copy_to(detail.content().end);

    std::string declarations;
    append_binding(declarations, "s", ns::of(target_));
    append_binding(declarations, "", "");
    std::string out;
    Splice body(out, source_, envelope_.body().content().begin);
    body.remove(old.outer());
    append_fault(out, target_, fault, node_of(old, envelope_.version).text(), declarations);
    body.copy_to(envelope_.body().content().end);
    return out;
  }

  const Envelope& envelope_;
  std::string_view source_;
  Version target_;
  std::string prefix_;
};

}  // namespace

Result<Payload> convert(const Payload& payload, Version version) {
  if (payload.version == version) return payload;
  const Package package = Package::reopen(payload);
  const auto [envelope, refusal] =
      scan_envelope(package.envelope(), {no_limit, no_limit, no_limit});
  if (refusal) return Error{refusal->reason};
  return Conversion(envelope, version).into(package);
}

}  // namespace rmproxy::soap
