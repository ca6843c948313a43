// Lines and columns for a terminal.
#include "proxy/cli/output.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "proxy/secrets/redaction.h"

namespace rmproxy::cli {
namespace {

// One long cell, such as a path, does not push its whole column aside.
constexpr std::size_t widest_aligned_cell = 48;

void print_to(std::FILE* stream, std::string_view text) {
  std::string line;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    line += byte >= ' ' || c == '\n' ? std::string(1, c) : fmt::format("\\x{:02x}", byte);
  }
  fmt::print(stream, "{}\n", line);
  std::fflush(stream);
}

}  // namespace

void print_line(std::string_view text) { print_to(stdout, text); }

void print_columns(const std::vector<Row>& rows) {
  std::vector<std::size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (row[i].size() <= widest_aligned_cell) widths[i] = std::max(widths[i], row[i].size());
    }
  }
  for (const Row& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      line += fmt::format("  {:{}}", row[i], i + 1 == row.size() ? 0 : widths[i]);
    }
    print_line(line);
  }
}

void print_warnings(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) {
    print_to(stderr, "warning: " + secrets::redacted_urls(warning));
  }
}

int fail(const Error& error) {
  print_to(stderr, secrets::redacted_urls(error.message));
  return 1;
}

}  // namespace rmproxy::cli
