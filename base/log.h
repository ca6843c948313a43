// The log. Control characters in a line are escaped, so a caller's text cannot forge a line, and
// a line that keeps coming is folded into one with a count.
#pragma once

#include <fmt/core.h>

#include <string_view>
#include <utility>

namespace rmproxy {
class Aliases;
}

namespace rmproxy::log {

enum class Level { debug, info, warning, error, off };
enum class Format { text, json };

// What a line is about; each part may be empty.
struct Subject {
  std::string_view endpoint;
  std::string_view sequence;
  std::string_view message;
};

void configure(Level level, Format format);
// A subject names its endpoint as it is stored, and the line as people know it.
void set_aliases(const Aliases& aliases);
void write(Level level, const Subject& subject, std::string_view text);
// Writes the counts of folded lines now. Otherwise they come with a later line, or at exit.
void flush();

template <typename... Args>
void info(const Subject& subject, fmt::format_string<Args...> format, Args&&... args) {
  write(Level::info, subject, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void warning(const Subject& subject, fmt::format_string<Args...> format, Args&&... args) {
  write(Level::warning, subject, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void error(const Subject& subject, fmt::format_string<Args...> format, Args&&... args) {
  write(Level::error, subject, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace rmproxy::log
