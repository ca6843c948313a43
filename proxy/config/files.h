// Small files, read and written whole.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

#include "base/result.h"

namespace rmproxy::config {

inline constexpr std::size_t max_file_size = 32 << 20;

Result<std::string> read_file(const std::filesystem::path& file);

// A reader sees the old content or the new, never a part.
Result<> replace_file(const std::filesystem::path& file, std::string_view content);

}  // namespace rmproxy::config
