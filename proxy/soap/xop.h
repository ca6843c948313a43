// Turns an MTOM package into the plain message that it stands for.
//
// Promise: time and memory grow no faster than the package, and no part is lost. Parts that no
//          xop:Include names stay with the envelope, as SOAP with Attachments.
// Failure: a package that is unreadable, lacks a part that it names, or would grow more than
//          eightfold is left as it is.
#pragma once

#include <string_view>

#include "base/bytes.h"
#include "base/headers.h"

namespace rmproxy::soap {

bool is_mtom(std::string_view content_type);

// Changes a body that fill() wrote, and the headers that describe it. Any other than MTOM stays.
void inline_parts(http::Headers& headers, Chunks& body);

}  // namespace rmproxy::soap
