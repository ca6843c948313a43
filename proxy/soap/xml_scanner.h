// One libxml2 SAX pass that checks a whole UTF-8 document and outlines the parts asked for.
//
// Promise: time and memory grow no faster than the document, no DOCTYPE is read, and the pass
//          ends within a few KiB of the first thing that is wrong.
// Threads: each thread keeps a parser of its own.
#pragma once

#include <cstddef>
#include <optional>

#include "proxy/soap/fault.h"
#include "proxy/soap/outline.h"

namespace rmproxy::soap {

// Decides what goes into the outline, and may refuse the document.
class ScanGuide {
 public:
  enum class Keep {
    nothing,
    element,
    element_and_content,
    // Nothing, but its children are asked about. A guide that says so of the root, and keeps no
    // content, gets a flat list of elements.
    searching,
  };

  virtual ~ScanGuide() = default;

  // Asked about the root, whose depth is 1, and about each child of an element whose content is
  // kept.
  virtual Keep on_start(const Name& name, std::size_t depth, std::size_t offset) = 0;
  // A kept element has ended just before `offset`.
  virtual void on_end(std::size_t /*depth*/, std::size_t /*offset*/) {}
  // Called every few KiB. Everything before `offset` has been read.
  virtual void on_progress(std::size_t /*offset*/) {}

  // The first refusal stands, and ends the pass.
  void refuse(Fault fault) {
    if (!refusal_) refusal_ = std::move(fault);
  }
  const std::optional<Fault>& refusal() const { return refusal_; }

 private:
  std::optional<Fault> refusal_;
};

enum class WithTree : bool { no, yes };

// After a refusal the outline holds what came before it, with no text for unfinished elements.
Outline scan_xml(Bytes document, std::size_t max_depth, ScanGuide& guide,
                 WithTree with_tree = WithTree::no);

}  // namespace rmproxy::soap
