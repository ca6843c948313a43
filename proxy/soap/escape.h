// Writes XML in which other people's text stays text.
#pragma once

#include <string>
#include <string_view>

#include "base/text.h"

namespace rmproxy::soap {

// Fit for element content and for a value in double quotes. What XML cannot hold, such as a
// control character or broken UTF-8, becomes U+FFFD.
void append_escaped(std::string& out, std::string_view text);
std::string escaped(std::string_view text);
// With characters in the place of references to them. Any other & stays.
std::string unescaped(std::string_view text);

// <tag>text</tag>
void append_element(std::string& out, std::string_view tag, std::string_view text);

// A space and then name="value".
void append_attribute(std::string& out, std::string_view name, std::string_view value);

// A space and then xmlns:prefix="uri", or xmlns="uri" for the empty prefix.
void append_binding(std::string& out, std::string_view prefix, std::string_view uri);

// Enough of a sender's text to recognise it by in an error message, in quotes.
std::string excerpt(std::string_view text);

}  // namespace rmproxy::soap
