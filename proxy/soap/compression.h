// HTTP content codings.
#pragma once

#include <cstddef>
#include <string_view>

#include "base/bytes.h"
#include "base/result.h"
#include "proxy/soap/fault.h"

namespace rmproxy::soap {

Bytes gzip(const Chunks& body);

// Undoes a Content-Encoding of gzip, deflate or none, and gives up as soon as `max_size` is passed.
Result<Bytes, Fault> decompress(const Bytes& body, std::string_view coding, std::size_t max_size);

}  // namespace rmproxy::soap
