#include "proxy/wss/canonical.h"

#include <libxml/c14n.h>
#include <libxml/parser.h>

#include <algorithm>
#include <functional>
#include <vector>

#include "policy/xml.h"
#include "proxy/wss/openssl.h"
#include "proxy/wss/refusal.h"

namespace rmproxy::wss {
namespace {

using policy::xml::Document;
using Sink = std::function<void(std::string_view)>;

constexpr std::size_t max_prefixes = 64;  // Each is looked up for each element.
constexpr std::size_t most_for_one_parser = 1 << 20;

// The text has passed our scanner, so it has no DOCTYPE and is not too deep.
Document tree_of(std::string_view text) {
  const auto begins_node = [](char c) { return c == '<' || c == '='; };
  if (text.size() > max_nodes &&
      static_cast<std::size_t>(std::ranges::count_if(text, begins_node)) > max_nodes) {
    throw Refusal("it has more than {} tags and attributes, the most that can be signed",
                  max_nodes);
  }
  // A parser is slow to make, and remembers every name that it has met.
  thread_local auto parser = owned<xmlParserCtxt>(nullptr, xmlFreeParserCtxt);
  thread_local std::size_t bytes_read = 0;
  if (!parser) parser.reset(xmlNewParserCtxt());
  xmlSetStructuredErrorFunc(nullptr, [](void* /*user*/, auto /*error*/) {});  // Of this thread.
  Document tree(
      xmlCtxtReadMemory(parser.get(), text.data(), static_cast<int>(text.size()), nullptr, nullptr,
                        XML_PARSE_NONET | XML_PARSE_HUGE | XML_PARSE_COMPACT | XML_PARSE_NOENT));
  bytes_read += text.size();
  if (bytes_read > most_for_one_parser) {
    parser.reset();
    bytes_read = 0;
  }
  if (!tree) throw Refusal("it is not well-formed XML");
  return tree;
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

struct Canonical::Tree {
  xmlNode* root() const { return xmlDocGetRootElement(document.get()); }
  Document document;
};

Canonical::Canonical(const soap::Envelope& envelope, bool with_body) : root_(envelope.root()) {
  const std::string_view source = envelope.outline.source.view();
  std::string head;
  if (!with_body) {
    append(head, source.substr(0, envelope.body().outer().begin),
           source.substr(root_.content().end));
  }
  tree_ = std::make_unique<Tree>(tree_of(with_body ? source : head));
}

Canonical::Canonical(std::string_view document)
    : tree_(std::make_unique<Tree>(tree_of(document))) {}

Canonical::~Canonical() = default;

std::string Canonical::text(soap::Element element, std::string_view prefixes) const {
  std::string text;
  canonicalise(twin_of(element, root_, tree_->root()), prefixes,
               [&](std::string_view piece) { text += piece; });
  return text;
}

std::string Canonical::digest(soap::Element element, policy::Hash hash,
                              std::string_view prefixes) const {
  return digest_of(twin_of(element, root_, tree_->root()), hash, prefixes);
}

std::string Canonical::digest(Place place, policy::Hash hash) const {
  xmlNode* element = tree_->root();
  for (std::size_t before : place) {
    element = xmlFirstElementChild(element);
    for (; before > 0; --before) element = xmlNextElementSibling(element);
  }
  if (element == nullptr) throw Refusal("a part to sign is out of place");
  return digest_of(element, hash, {});
}

}  // namespace rmproxy::wss
