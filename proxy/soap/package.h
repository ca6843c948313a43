// An envelope and whatever travels around it: nothing, or the MIME parts of MTOM or of SOAP with
// Attachments.
//
// Promise: only the root part changes. The others keep their bytes, and are not copied unless the
//          root had to be decoded or moved to the front.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/headers.h"
#include "base/result.h"
#include "proxy/soap/fault.h"
#include "proxy/soap/payload.h"

namespace rmproxy::soap {

inline constexpr std::string_view xop_type = "application/xop+xml";

class Package {
 public:
  struct Part {
    Bytes whole;     // With its headers.
    std::string id;  // Its Content-ID, without the angle brackets.
    std::string encoding;
    Bytes content;
  };

  static Result<Package, Fault> open(std::string_view content_type, const Bytes& body,
                                     std::size_t max_size);
  static Package reopen(const Payload& payload);
  static Package for_mtom(std::string boundary);  // With no part but the root.

  const Bytes& envelope() const { return envelope_; }  // In UTF-8.
  // All parts but the root, of a package that was opened.
  std::vector<Part> attachments() const;
  static std::vector<Part> attachments_of(const Payload& payload);

  // What must come before the envelope in a Payload's head.
  std::string opening(Version version) const;
  // `rest` ends the envelope; the parts that follow it are added.
  Payload close(Version version, std::string head, const Bytes& rest) const;

  // The action in the Content-Type of the whole or of the root part; empty if there is none.
  std::string action(std::string_view content_type) const;

 private:
  Result<> split(std::string_view content_type);
  void describe(std::string_view content_type);
  bool is_multipart() const { return !boundary_.empty(); }
  bool is_xop() const;

  Bytes body_;
  Bytes envelope_;
  std::string boundary_;
  std::string start_;
  std::string type_;  // Of the root part, as the whole names it.
  http::Headers root_headers_;
  std::size_t root_begin_ = 0;  // In body_.
  Chunks other_parts_;          // From the line break after the root part to the end.
};

// The envelope alone, without MIME parts, for XPath and for people.
std::string envelope_of(const Payload& payload);

}  // namespace rmproxy::soap
