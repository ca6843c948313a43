#include "proxy/soap/xml_scanner.h"

#include <fmt/core.h>
#include <libxml/SAX2.h>
#include <libxml/catalog.h>
#include <libxml/parser.h>

#include <new>

#include "proxy/soap/escape.h"

namespace rmproxy::soap {
namespace {

// libxml2 searches each of these linearly, so without a bound its time grows with their square.
constexpr int max_attributes = 1024;
constexpr int max_bindings_in_scope = 1024;
constexpr int max_distinct_names = 100'000;

// A namespace is written once but may be copied for each of its uses.
constexpr std::size_t max_namespace_size = 4096;

// A parser remembers every name that it has met, so one that has met this much is replaced.
constexpr int names_worth_keeping = 4096;
constexpr std::size_t name_bytes_worth_keeping = 256 << 10;
constexpr std::size_t buffer_worth_keeping = 64 << 10;

std::string_view view_of(const xmlChar* text, std::ptrdiff_t length) {
  return {reinterpret_cast<const char*>(text), static_cast<std::size_t>(length)};
}

// What libxml2 says of a start tag.
struct StartTag {
  const xmlChar* local;
  const xmlChar* prefix;
  const xmlChar* uri;
  int binding_count;
  const xmlChar** bindings;  // Prefix and URI.
  int attribute_count;
  const xmlChar** attributes;  // Local name, prefix, URI, and the value's begin and end.
};

class Pass {
 public:
  Pass(xmlParserCtxt& parser, Outline& outline, std::size_t max_depth, ScanGuide& guide,
       WithTree with_tree)
      : parser_(parser),
        outline_(outline),
        source_(outline.source.view()),
        max_depth_(max_depth),
        guide_(guide),
        builds_tree_(with_tree == WithTree::yes) {}

  static xmlParserCtxt* new_parser();
  void run();

 private:
  // A parser's user data is given once and for all, so it is the place of the running pass.
  static inline thread_local Pass* running = nullptr;
  static Pass& from(void* user_data) { return **static_cast<Pass**>(user_data); }
  static int read(void* pass, char* buffer, int size) { return from(pass).feed(buffer, size); }

  int feed(char* buffer, std::size_t capacity);
  void start(const StartTag& tag);
  void record(const Name& name, const StartTag& tag, Span start_tag);
  void end();
  void report(const xmlError& error);
  void check_bounds(int attribute_count);
  bool stopped();
  // A parser that has been stopped has freed the text that it was reporting.
  bool grows_tree() const { return builds_tree_ && !guide_.refusal(); }
  std::size_t position() const { return static_cast<std::size_t>(xmlByteConsumed(&parser_)); }
  // No tag holds a second "<", not even in an attribute's value.
  std::size_t tag_start_before(std::size_t offset) const {
    return static_cast<const char*>(memrchr(source_.data(), '<', offset)) - source_.data();
  }

  xmlParserCtxt& parser_;
  Outline& outline_;
  std::string_view source_;
  std::size_t max_depth_;
  ScanGuide& guide_;
  bool builds_tree_;

  std::size_t fed_ = 0;
  std::size_t depth_ = 0;
  std::size_t open_ = 0;        // The innermost kept element that has not ended.
  std::size_t open_depth_ = 0;  // Its depth.
  std::size_t skipping_ = 0;    // The depth of the element whose content is passed over, or 0.
  bool keeping_text_ = false;
  bool is_searching_ = false;  // No kept element has a kept parent.
};

xmlParserCtxt* Pass::new_parser() {
  xmlSAXHandler sax{};
  sax.initialized = XML_SAX2_MAGIC;
  sax.startDocument = [](void* pass) {
    if (!from(pass).builds_tree_) return;
    from(pass).parser_.loadsubset = XML_SKIP_IDS;  // What xml:id holds is none of our business.
    xmlSAX2StartDocument(&from(pass).parser_);
  };
  sax.startElementNs = [](void* pass, const xmlChar* local, const xmlChar* prefix,
                          const xmlChar* uri, int binding_count, const xmlChar** bindings,
                          int attribute_count, int /*defaulted*/, const xmlChar** attributes) {
    from(pass).start({local, prefix, uri, binding_count, bindings, attribute_count, attributes});
    if (!from(pass).grows_tree()) return;
    xmlSAX2StartElementNs(&from(pass).parser_, local, prefix, uri, binding_count, bindings,
                          attribute_count, 0, attributes);
  };
  sax.endElementNs = [](void* pass, const xmlChar* local, const xmlChar* prefix,
                        const xmlChar* uri) {
    from(pass).end();
    if (from(pass).grows_tree()) xmlSAX2EndElementNs(&from(pass).parser_, local, prefix, uri);
  };
  sax.characters = [](void* pass, const xmlChar* text, int length) {
    if (from(pass).keeping_text_) from(pass).outline_.text += view_of(text, length);
    if (from(pass).grows_tree()) xmlSAX2Characters(&from(pass).parser_, text, length);
  };
  sax.processingInstruction = [](void* pass, const xmlChar* target, const xmlChar* data) {
    if (from(pass).grows_tree()) xmlSAX2ProcessingInstruction(&from(pass).parser_, target, data);
  };
  sax.ignorableWhitespace = sax.characters;
  sax.internalSubset = [](void* pass, const xmlChar*, const xmlChar*, const xmlChar*) {
    from(pass).guide_.refuse({.reason = "The message has a DOCTYPE, which SOAP does not allow."});
    xmlStopParser(&from(pass).parser_);
  };
  // The tree's builder would give it the parser in the place of the user data.
  sax.serror = [](void* /*pass*/, auto* error) { running->report(*error); };
  return xmlCreateIOParserCtxt(&sax, &running, read, nullptr, &running, XML_CHAR_ENCODING_NONE);
}

void Pass::run() {
  running = this;
  parser_.progressive = 0;
  // With no DOCTYPE the only entities are XML's own five, so replacing them is safe.
  xmlDoc* tree = xmlCtxtReadIO(&parser_, read, nullptr, &running, nullptr, nullptr,
                               XML_PARSE_COMPACT | XML_PARSE_HUGE | XML_PARSE_IGNORE_ENC |
                                   XML_PARSE_NOENT | XML_PARSE_NONET);
  if (tree != nullptr) outline_.tree.reset(tree, xmlFreeDoc);
  running = nullptr;
  // libxml2 takes a zero byte for the end of the document.
  if (!guide_.refusal() && position() != source_.size()) {
    guide_.refuse({.reason = "The message is not well-formed XML: it holds a zero byte."});
  }
  for (; open_depth_ > 0; --open_depth_, open_ = outline_.nodes[open_].parent) {
    outline_.nodes[open_].after = outline_.nodes.size();
  }
  // The next read would do this too, but a large buffer should not wait for it.
  if (source_.size() > buffer_worth_keeping) xmlCtxtReset(&parser_);
}

// Giving libxml2 the document piece by piece spares a copy of it all, and is the one way to stop
// it inside a huge tag or after an error.
int Pass::feed(char* buffer, std::size_t capacity) {
  if (fed_ > 0) {
    guide_.on_progress(position());
    check_bounds(parser_.maxatts / 10 - 2);  // It doubles its table, which has 5 slots for each.
  }
  if (guide_.refusal()) return 0;

  std::string_view piece = source_.substr(fed_, capacity);
  if (fed_ + piece.size() == source_.size()) {
    // Otherwise it asks for more at each token near the end, which costs a microsecond. No
    // call sets this field.
    parser_.progressive = 1;
  } else {
    // It would miss a stray "]]>" that lay across two pieces.
    for (int n = 0; n < 2 && piece.ends_with(']'); ++n) piece.remove_suffix(1);
  }
  piece.copy(buffer, piece.size());
  fed_ += piece.size();
  return static_cast<int>(piece.size());
}

// Inside a tag that has not ended, only the parser's own fields tell how much it has gathered.
void Pass::check_bounds(int attribute_count) {
  const auto refuse = [&](int bound, std::string_view what) {
    guide_.refuse({.reason = fmt::format("The message has more than {} {}.", bound, what)});
  };
  if (attribute_count > max_attributes) refuse(max_attributes, "attributes on one element");
  if (parser_.nsNr / 2 > max_bindings_in_scope) {
    refuse(max_bindings_in_scope, "namespace declarations in scope at once");
  }
  if (xmlDictSize(parser_.dict) > max_distinct_names + names_worth_keeping) {
    refuse(max_distinct_names, "different names");
  }
}

bool Pass::stopped() {
  if (!guide_.refusal()) return false;
  xmlStopParser(&parser_);
  return true;
}

void Pass::start(const StartTag& tag) {
  if (++depth_ > max_depth_) {
    guide_.refuse({.reason = fmt::format("The message nests elements deeper than "
                                         "limits.max_xml_depth, which is {}.",
                                         max_depth_)});
  }
  if (tag.attribute_count > max_attributes || tag.binding_count > 0) {
    check_bounds(tag.attribute_count);
  }
  if (stopped() || skipping_ != 0) return;

  // The parser stands at the tag's ">" or "/>".
  const std::size_t close = position();
  if (close >= source_.size() || (source_[close] != '>' && source_[close] != '/')) return;
  const Span start_tag{tag_start_before(close), close + (source_[close] == '/' ? 2 : 1)};
  const Name name{view(tag.uri), view(tag.prefix), view(tag.local)};

  const ScanGuide::Keep keep = guide_.on_start(name, depth_, start_tag.begin);
  if (stopped()) return;
  if (keep == ScanGuide::Keep::searching) {
    is_searching_ = true;
    return;
  }
  if (keep != ScanGuide::Keep::nothing) record(name, tag, start_tag);
  keeping_text_ = keep == ScanGuide::Keep::element_and_content;
  if (!keeping_text_) skipping_ = depth_;
}

void Pass::record(const Name& name, const StartTag& tag, Span start_tag) {
  const std::size_t first_binding = outline_.bindings.size();
  for (std::ptrdiff_t i = 0; i < tag.binding_count; ++i) {
    outline_.bindings.push_back({view(tag.bindings[2 * i]), view(tag.bindings[2 * i + 1])});
    if (outline_.bindings.back().uri.size() > max_namespace_size) {
      guide_.refuse({.reason = fmt::format("The message has a namespace longer than {} bytes.",
                                           max_namespace_size)});
    }
  }
  const std::size_t first_attribute = outline_.attributes.size();
  for (std::ptrdiff_t i = 0; i < tag.attribute_count; ++i) {
    const xmlChar** field = tag.attributes + 5 * i;
    const std::size_t value_begin = outline_.text.size();
    outline_.text += view_of(field[3], field[4] - field[3]);
    outline_.attributes.push_back(
        {{view(field[2]), view(field[1]), view(field[0])}, {value_begin, outline_.text.size()}});
  }
  outline_.nodes.push_back({.name = name,
                            .outer = start_tag,
                            .content = {start_tag.end, start_tag.end},
                            .text = {outline_.text.size(), outline_.text.size()},
                            .attributes = {first_attribute, outline_.attributes.size()},
                            .bindings = {first_binding, outline_.bindings.size()},
                            .parent = open_});
  open_ = outline_.nodes.size() - 1;
  open_depth_ = depth_;
}

void Pass::end() {
  const std::size_t depth = depth_--;
  if (depth == skipping_) skipping_ = 0;
  if (depth != open_depth_ || stopped()) return;

  Outline::Node& node = outline_.nodes[open_];
  node.outer.end = position();
  if (node.outer.end != node.content.begin) {
    node.content.end = tag_start_before(node.outer.end);
  }
  if (keeping_text_) node.text.end = outline_.text.size();
  node.after = outline_.nodes.size();
  keeping_text_ = false;
  open_ = node.parent;
  open_depth_ = is_searching_ ? 0 : open_depth_ - 1;
  guide_.on_end(depth, node.outer.end);
}

void Pass::report(const xmlError& error) {
  // Namespace names that are not quite URIs, with a space say, are common and do no harm.
  if (error.level < XML_ERR_ERROR || error.code == XML_WAR_NS_URI || guide_.refusal()) return;
  std::string_view cause = error.message == nullptr ? "" : error.message;
  cause = cause.substr(0, cause.find('\n'));
  if (cause.starts_with("Input is not proper UTF-8")) {
    guide_.refuse({.reason = fmt::format(
                       "Line {} of the message is not valid UTF-8. Name its real encoding as the "
                       "charset of the Content-Type, which overrides the XML declaration.",
                       error.line)});
  } else {
    guide_.refuse({.reason = fmt::format("The message is not well-formed XML: {} in line {}.",
                                         excerpt(cause), error.line)});
  }
}

// A parser that is used again and again, which saves most of the cost of a small document.
class ReusedParser {
 public:
  ReusedParser() {
    [[maybe_unused]] static const bool initialised = [] {
      xmlInitParser();
      xmlCatalogSetDefaults(XML_CATA_ALLOW_GLOBAL);  // No document may add a catalog.
      return true;
    }();
    context_.reset(Pass::new_parser());
    if (!context_) throw std::bad_alloc();
    // Outlines point into the dictionary, which libxml2 2.9 has no call to get.
    xmlDictReference(context_->dict);
    names_.reset(context_->dict, xmlDictFree);
  }

  xmlParserCtxt& context() { return *context_; }
  const std::shared_ptr<xmlDict>& names() const { return names_; }
  bool is_worn() const {
    return xmlDictSize(names_.get()) > names_worth_keeping ||
           xmlDictGetUsage(names_.get()) > name_bytes_worth_keeping;
  }

 private:
  std::unique_ptr<xmlParserCtxt, decltype(&xmlFreeParserCtxt)> context_{nullptr, xmlFreeParserCtxt};
  std::shared_ptr<xmlDict> names_;
};

}  // namespace

Outline scan_xml(Bytes document, std::size_t max_depth, ScanGuide& guide, WithTree with_tree) {
  thread_local ReusedParser parser;
  Outline outline{.source = std::move(document), .names = parser.names()};
  outline.nodes.reserve(16);
  outline.attributes.reserve(8);
  outline.bindings.reserve(16);
  outline.text.reserve(512);
  Pass(parser.context(), outline, max_depth, guide, with_tree).run();
  if (guide.refusal() || parser.is_worn()) parser = ReusedParser();
  return outline;
}

}  // namespace rmproxy::soap
