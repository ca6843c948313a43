// Whole-file input and output, with errors that name the file.
#include "proxy/config/files.h"

#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "proxy/config/units.h"

namespace rmproxy::config {
namespace {

Error file_error(std::string_view verb, const std::filesystem::path& file, int code = errno) {
  return {
      fmt::format("cannot {} {}: {}", verb, file.string(), std::generic_category().message(code))};
}

}  // namespace

Result<std::string> read_file(const std::filesystem::path& file) {
  std::ifstream in(file, std::ios::binary);
  std::string content;
  std::array<char, 16 << 10> block{};
  while (in && content.size() <= max_file_size) {
    in.read(block.data(), block.size());
    content.append(block.data(), in.gcount());
  }
  if (content.size() > max_file_size) {
    return Error{fmt::format("{} is larger than {}", file.string(), format_size(max_file_size))};
  }
  if (!in.eof()) return file_error("read", file);
  return content;
}

Result<> replace_file(const std::filesystem::path& file, std::string_view content) {
  const std::filesystem::path draft = file.string() + ".new";
  std::ofstream out(draft, std::ios::binary);
  out << content;
  out.close();
  if (!out) return file_error("write", file);
  std::error_code error;
  std::filesystem::rename(draft, file, error);
  if (error) return file_error("write", file, error.value());
  return {};
}

}  // namespace rmproxy::config
