#include "proxy/wss/canonical.h"

#include <libxml/c14n.h>

#include <algorithm>
#include <functional>
#include <vector>

#include "proxy/soap/limits.h"
#include "proxy/soap/xml_scanner.h"
#include "proxy/wss/openssl.h"
#include "proxy/wss/refusal.h"

namespace rmproxy::wss {
namespace {

using Sink = std::function<void(std::string_view)>;

constexpr std::size_t max_prefixes = 64;  // Each is looked up for each element.

struct KeepingNothing : soap::ScanGuide {
  Keep on_start(const soap::Name& /*name*/, std::size_t /*depth*/,
                std::size_t /*offset*/) override {
    return Keep::nothing;
  }
};

std::shared_ptr<xmlDoc> tree_of(Bytes text) {
  check_room_for_tree(text.view());
  KeepingNothing guide;
  soap::Outline outline = scan_xml(std::move(text), soap::no_limit, guide, soap::WithTree::yes);
  if (guide.refusal()) throw Refusal("{}", guide.refusal()->reason);
  return std::move(outline.tree);
}

std::shared_ptr<xmlDoc> tree_of(const soap::Envelope& envelope, bool with_body) {
  if (envelope.outline.tree) return envelope.outline.tree;
  if (with_body) return tree_of(envelope.outline.source);
  const std::string_view source = envelope.outline.source.view();
  std::string head;
  append(head, source.substr(0, envelope.body().outer().begin),
         source.substr(envelope.root().content().end));
  return tree_of(Bytes(std::move(head)));
}

// libxml2 walks a whole document for each element, so it is shown one that has no other.
void canonicalise(xmlNode* element, std::string_view prefix_list, Sink sink) {
  std::vector<std::string> names;
  for_each_piece(prefix_list, ' ', [&](std::string_view name) {
    if (names.size() == max_prefixes) throw Refusal("a PrefixList is too long");
    if (!name.empty()) names.emplace_back(name);
  });
  std::vector<xmlChar*> prefixes(names.size() + 1);
  std::ranges::transform(names, prefixes.begin(), room_in);

  const auto write = [](void* to, const char* bytes, int size) {
    (*static_cast<Sink*>(to))({bytes, static_cast<std::size_t>(size)});
    return size;
  };
  const auto out =
      owned(xmlOutputBufferCreateIO(write, nullptr, &sink, nullptr), xmlOutputBufferClose);
  xmlSetStructuredErrorFunc(nullptr, [](void* /*user*/, auto /*error*/) {});  // Of this thread.
  xmlDoc alone = *element->doc;
  alone.children = alone.last = element;
  xmlNode* const next = std::exchange(element->next, nullptr);
  const int status = xmlC14NExecute(&alone, nullptr, nullptr, XML_C14N_EXCLUSIVE_1_0,
                                    prefixes.data(), 0, out.get());
  element->next = next;
  if (status < 0) {
    throw Refusal("{} cannot be signed: each of its namespaces must be an absolute URI",
                  view(element->name));
  }
}

std::string digest_of(xmlNode* element, policy::Hash hash, std::string_view prefixes) {
  const auto context = owned(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  EVP_DigestInit_ex2(context.get(), method_of(hash), nullptr);
  canonicalise(element, prefixes, [state = context.get()](std::string_view piece) {
    EVP_DigestUpdate(state, piece.data(), piece.size());
  });
  std::string digest(EVP_MD_get_size(method_of(hash)), '\0');
  EVP_DigestFinal_ex(context.get(), room_in(digest), nullptr);
  return digest;
}

// By its place, so that no other element can stand in for it.
xmlNode* twin_of(soap::Element wanted, soap::Element within, xmlNode* twin) {
  if (wanted.outer().begin == within.outer().begin) return twin;
  twin = xmlFirstElementChild(twin);
  for (const soap::Element child : within.children()) {
    if (twin == nullptr) break;
    if (wanted.outer().begin < child.outer().end) return twin_of(wanted, child, twin);
    twin = xmlNextElementSibling(twin);
  }
  throw Refusal("a signed element is out of place");
}

}  // namespace

void check_room_for_tree(std::string_view text) {
  const auto begins_node = [](char c) { return c == '<' || c == '='; };
  if (text.size() > max_nodes &&
      static_cast<std::size_t>(std::ranges::count_if(text, begins_node)) > max_nodes) {
    throw Refusal("it has more than {} tags and attributes, the most that can be signed",
                  max_nodes);
  }
}

Canonical::Canonical(const soap::Envelope& envelope, bool with_body)
    : root_(envelope.root()), tree_(tree_of(envelope, with_body)) {}

Canonical::Canonical(Bytes document) : tree_(tree_of(std::move(document))) {}

std::string Canonical::text(soap::Element element, std::string_view prefixes) const {
  std::string text;
  canonicalise(twin_of(element, root_, xmlDocGetRootElement(tree_.get())), prefixes,
               [&](std::string_view piece) { text += piece; });
  return text;
}

std::string Canonical::text() const {
  std::string text;
  canonicalise(xmlDocGetRootElement(tree_.get()), {},
               [&](std::string_view piece) { text += piece; });
  return text;
}

bool Canonical::has_default_namespace() const {
  const xmlNs* declared = xmlSearchNs(tree_.get(), xmlDocGetRootElement(tree_.get()), nullptr);
  return declared != nullptr && !view(declared->href).empty();
}

std::string Canonical::digest(soap::Element element, policy::Hash hash,
                              std::string_view prefixes) const {
  return digest_of(twin_of(element, root_, xmlDocGetRootElement(tree_.get())), hash, prefixes);
}

std::string Canonical::digest(Place place, policy::Hash hash) const {
  xmlNode* element = xmlDocGetRootElement(tree_.get());
  for (std::size_t before : place) {
    element = xmlFirstElementChild(element);
    for (; before > 0; --before) element = xmlNextElementSibling(element);
  }
  if (element == nullptr) throw Refusal("a part to sign is out of place");
  return digest_of(element, hash, {});
}

}  // namespace rmproxy::wss
