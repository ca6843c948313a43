// Makes headers, envelopes and text fit to be shown to an operator, by hiding credentials. What it
// returns is for views and logs, and never to be sent or used again.
//
// Promise: time grows no faster than the text.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/headers.h"
#include "proxy/secrets/secrecy.h"

namespace rmproxy::secrets {

// Wider than Secrecy::covers, for keeping callers apart, where a false match does no harm.
bool is_named_like_a_secret(std::string_view name);

http::Headers redacted(http::Headers headers, const Secrecy& secrecy = {});

// A comment takes the place of each WS-Security header and of each element that is named like a
// secret. Markup is shown only as far as it could be read, and never beyond `limit` bytes.
std::string redacted(const Bytes& document, std::size_t limit, const Secrecy& secrecy = {});

// Whether it has one of the marks that redacted() leaves.
bool looks_redacted(std::string_view document);

// For a partner's words, which may quote anything.
std::string redacted_text(std::string_view text, const Secrecy& secrecy = {});

// For our own words, in which only the query of a URL can hold a secret.
std::string redacted_urls(std::string_view text, const Secrecy& secrecy = {});

}  // namespace rmproxy::secrets
