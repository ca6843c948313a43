// Content-Type values, and how SOAP's versions and actions appear in HTTP headers.
#pragma once

#include <string>
#include <string_view>

#include "base/dialects.h"

namespace rmproxy::soap {

// "text/xml" from "text/xml; charset=utf-8".
std::string_view media_type_in(std::string_view content_type);

// The parameter's value, quoted or not; empty if there is none.
std::string parameter_in(std::string_view content_type, std::string_view name);

// Appends ; name="value" unless the value is empty.
void append_parameter(std::string& content_type, std::string_view name, std::string_view value);

std::string_view media_type_of(Version version);

// An action with each byte that could break out of a quoted HTTP value percent-encoded.
std::string action_for_http(std::string_view action);

}  // namespace rmproxy::soap
