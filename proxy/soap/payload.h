// What the proxy passes on: a message as it came, less the headers that are the proxy's to write.
#pragma once

#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/dialects.h"
#include "base/result.h"

namespace rmproxy::soap {

// head + tail is a whole HTTP body whose envelope is UTF-8, and header blocks go between the two.
// If the envelope has no Header, they meet at the Body's start tag and fill() adds one as needed.
struct Payload {
  Version version = Version::v1_1;
  std::string multipart_type;  // The Content-Type if there are MIME parts, less any action.
  Bytes head;                  // Ends inside the Header, after the blocks that are not ours.
  Bytes tail;                  // Starts with the Header's end tag, if there is a Header.

  std::size_t size() const { return head.size() + tail.size(); }
};

// An envelope of our own around `body`, which may be empty.
Payload make_payload(Version version, std::string_view body);

// The same message in the other version of SOAP. The Body's content and attachments keep their
// bytes, unless the content is a Fault.
Result<Payload> convert(const Payload& payload, Version version);

}  // namespace rmproxy::soap
