// The audit trail's files. Each has a serial number, and holds blocks one after another, each
// behind a header with a checksum.
//
// Promise: damage costs only the blocks that it touches.
// Failure: thrown as a Failure.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "store/database.h"

namespace rmproxy::store::audit {

enum class FileNumber : std::uint32_t {};

std::filesystem::path file_in(const std::filesystem::path& folder, FileNumber number);
std::vector<FileNumber> files_in(const std::filesystem::path& folder);  // Oldest first.
// One that has gone reads as empty. `content` keeps its memory from one file to the next.
void read_file(const std::filesystem::path& file, std::string& content);
// From errno.
Failure file_failure(std::string_view action, const std::filesystem::path& path);

// `offset` is where the frame will start in its file.
void append_frame(std::string& out, const AuditBlock& block, std::uint64_t offset);

struct Frame {
  AuditBlock whole() const { return {id, begun_at, lowest, highest, std::string(entries)}; }

  std::uint64_t offset = 0;
  AuditBlockId id{};
  Instant begun_at{};
  DeliveryId lowest{};
  DeliveryId highest{};
  std::string_view entries;
};

struct Soundness {
  std::size_t gaps = 0;   // Before or between sound frames.
  std::uint64_t end = 0;  // Of the last sound frame.
};

Soundness for_each_frame(std::string_view content, const std::function<void(const Frame&)>& use);

}  // namespace rmproxy::store::audit
