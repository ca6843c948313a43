// What commands print. Control characters are escaped, since much of the text is a partner's.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace rmproxy::cli {

using Row = std::vector<std::string>;

void print_line(std::string_view text);
void print_columns(const std::vector<Row>& rows);  // Indented and aligned.
void print_warnings(const std::vector<std::string>& warnings);

// Prints the error and returns the exit code for it.
int fail(const Error& error);

}  // namespace rmproxy::cli
