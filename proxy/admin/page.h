// The status page's files, which the build embeds from page/.
#pragma once

#include <string_view>

namespace rmproxy::admin {

// Empty if there is no such file.
std::string_view page_file(std::string_view name);

}  // namespace rmproxy::admin
