// The few elements of a message that the proxy looks at, and where each lies in its bytes.
//
// An Outline is a handful of flat arrays, so it costs little to build and can be moved between
// threads. An Element is a view into one. An absent Element answers questions about its name,
// text and children with nothing, so lookups can be chained.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/text.h"
#include "proxy/soap/fault.h"

struct _xmlDoc;  // NOLINT(bugprone-reserved-identifier): libxml2's name.

namespace rmproxy::soap {

struct Span {
  std::size_t begin = 0;
  std::size_t end = 0;
  std::size_t size() const { return end - begin; }
};

struct Name {
  std::string_view ns;
  std::string_view prefix;
  std::string_view local;
};

struct Attribute {
  Name name;
  Span value;  // In Outline::text.
};

// A namespace declaration. The default namespace has the empty prefix.
struct Binding {
  std::string_view prefix;
  std::string_view uri;
};

struct Outline {
  struct Node {
    Name name;
    Span outer;    // In `source`, with its tags.
    Span content;  // In `source`. For <a/>, the empty span at its end.
    Span text;     // In `text`; empty if it has children.
    Span attributes;
    Span bindings;
    std::size_t parent = 0;  // The root is its own parent.
    std::size_t after = 0;   // The first node that is not its descendant.
  };

  Bytes source;
  std::vector<Node> nodes;  // In document order.
  std::vector<Attribute> attributes;
  std::vector<Binding> bindings;
  std::string text;                   // Decoded text and attribute values.
  std::shared_ptr<const void> names;  // Owns what each Name and Binding points to.
  // The whole document less its comments, if that was asked for. It must stay on its thread.
  std::shared_ptr<_xmlDoc> tree;

  // A prefix that starts with `stem` and that none of these elements declares.
  std::string unused_prefix(std::string_view stem) const;
};

class Element {
 public:
  class Children;

  Element() = default;
  Element(const Outline& outline, std::size_t index) : outline_(&outline), index_(index) {}

  explicit operator bool() const { return outline_ != nullptr; }
  std::string_view ns() const { return node().name.ns; }
  std::string_view prefix() const { return node().name.prefix; }
  std::string_view name() const { return node().name.local; }
  bool is(std::string_view uri, std::string_view local) const {
    return name() == local && ns() == uri;
  }

  std::string_view exact_text() const { return decoded(node().text); }
  std::string_view text() const { return trim(exact_text()); }
  std::optional<std::string_view> attribute(std::string_view uri, std::string_view local) const;
  std::span<const Attribute> attributes() const;
  std::string_view value_of(const Attribute& attribute) const { return decoded(attribute.value); }

  Children children() const;
  Element first_child() const;
  Element child(std::string_view uri, std::string_view local) const;
  Element child_named(std::string_view local) const;  // In any namespace.

  std::span<const Binding> bindings() const;
  // Those in scope that its ancestors declare, the default namespace always among them.
  std::vector<Binding> inherited_bindings() const;
  // Reads "prefix:name" in this element's scope. An unknown prefix gives no namespace.
  QName resolve(std::string_view qualified) const;

  Span outer() const { return node().outer; }
  Span content() const { return node().content; }
  bool is_self_closing() const { return content().begin == outer().end; }
  const Outline& outline() const { return *outline_; }

 private:
  static const Outline::Node absent;

  const Outline::Node& node() const { return *this ? outline_->nodes[index_] : absent; }
  Element parent() const { return index_ == 0 ? Element() : Element(*outline_, node().parent); }
  std::string_view decoded(Span span) const {
    return *this ? std::string_view(outline_->text).substr(span.begin, span.size()) : "";
  }

  const Outline* outline_ = nullptr;
  std::size_t index_ = 0;
};

// A range for `for` loops, which is its own iterator.
class Element::Children {
 public:
  explicit Children(Element parent)
      : outline_(parent.outline_), index_(parent.index_ + 1), end_(parent.node().after) {}

  Children begin() const { return *this; }
  static std::default_sentinel_t end() { return {}; }
  Element operator*() const { return {*outline_, index_}; }
  void operator++() { index_ = outline_->nodes[index_].after; }
  bool operator==(std::default_sentinel_t /*end*/) const { return index_ >= end_; }

 private:
  const Outline* outline_;
  std::size_t index_;
  std::size_t end_;
};

inline Element::Children Element::children() const { return Children(*this); }

}  // namespace rmproxy::soap
