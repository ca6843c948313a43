// Copies XML byte for byte, front to back, except for the places that it is told to change.
#pragma once

#include <string>
#include <string_view>

#include "proxy/soap/outline.h"

namespace rmproxy::soap {

class Splice {
 public:
  using AttributeTest = bool (*)(const Name&);

  // Appends to `out` what lies in `source` from offset `from` on.
  Splice(std::string& out, std::string_view source, std::size_t from)
      : out_(out), source_(source), copied_(from) {}

  void copy_to(std::size_t offset) {
    out_.append(source_.substr(copied_, offset - copied_));
    copied_ = offset;
  }
  void remove(Span span) {
    copy_to(span.begin);
    copied_ = span.end;
  }
  // Writes the element's start tag afresh, with the attributes in `added` and none that is
  // `dropped`.
  void retag(Element element, std::string_view added, AttributeTest dropped = nullptr);

  // Where a part of the source that is still to be copied unchanged will lie in `out`.
  Span destination_of(Span span) const {
    return {out_.size() + span.begin - copied_, out_.size() + span.end - copied_};
  }

 private:
  std::string& out_;
  std::string_view source_;
  std::size_t copied_;
};

// The element's attributes as markup, less those that are `dropped`.
void append_attributes(std::string& out, Element element, Splice::AttributeTest dropped);

// The declarations that let an element keep its meaning wherever it is put. They cover every
// prefix in scope, since any text may be a qualified name.
std::string inherited_declarations(Element element);

}  // namespace rmproxy::soap
