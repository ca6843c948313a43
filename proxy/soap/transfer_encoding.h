// The Content-Transfer-Encoding of a MIME part.
#pragma once

#include <string_view>

#include "base/bytes.h"
#include "base/result.h"

namespace rmproxy::soap {

// The part's own bytes. They are copied only for base64 and quoted-printable.
Result<Bytes> decode_part(const Bytes& content, std::string_view transfer_encoding);

}  // namespace rmproxy::soap
