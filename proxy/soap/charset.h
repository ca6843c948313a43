// Brings an XML document to UTF-8.
#pragma once

#include <cstddef>
#include <string_view>

#include "base/bytes.h"
#include "base/result.h"
#include "proxy/soap/fault.h"

namespace rmproxy::soap {

// As RFC 7303 has it, a byte-order mark comes before `charset`, which may be empty, and that
// before the XML declaration. The result has no mark, and no declaration of another encoding.
// UTF-8 is not copied.
Result<Bytes, Fault> to_utf8(Bytes document, std::string_view charset, std::size_t max_size);

}  // namespace rmproxy::soap
