// Words, escapes and folds log lines, and has spdlog write them to stderr.
#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <atomic>
#include <boost/nowide/utf/utf.hpp>
#include <chrono>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>
#include <tuple>

#include "base/aliases.h"

namespace rmproxy::log {
namespace {

constexpr std::size_t max_part_size = 4096;
constexpr std::size_t max_folded_lines = 1024;
constexpr std::chrono::seconds folding_period{10};

bool is_control(char32_t c) {
  return c < 0x20 || (c >= 0x7f && c < 0xa0) || c == 0x2028 || c == 0x2029;
}

// One line of valid UTF-8 that is also fit to stand between JSON's quotes, if `format` says so.
std::string escaped(std::string_view whole, Format format) {
  namespace utf = boost::nowide::utf;
  const std::string_view text = whole.substr(0, max_part_size);
  std::string out;
  for (const char *next = text.begin(), *start = next; next != text.end(); start = next) {
    const char32_t c = utf::utf_traits<char>::decode(next, text.end());
    if (c == utf::illegal || c == utf::incomplete) {
      out += "\\ufffd";
      next = start + 1;
    } else if (c == '\n') {
      out += "\\n";
    } else if (is_control(c)) {
      out += fmt::format("\\u{:04x}", static_cast<unsigned>(c));
    } else {
      if (format == Format::json && (c == '"' || c == '\\')) out += '\\';
      out.append(start, next);
    }
  }
  if (text.size() < whole.size()) out += "...";
  return out;
}

std::string as_text(const Subject& subject, std::string_view text, std::size_t repeats) {
  std::string line;
  if (!subject.endpoint.empty()) line += "[" + escaped(subject.endpoint, Format::text) + "] ";
  line += escaped(text, Format::text);
  if (!subject.sequence.empty()) line += " sequence=" + escaped(subject.sequence, Format::text);
  if (!subject.message.empty()) line += " message=" + escaped(subject.message, Format::text);
  if (repeats > 0) line += fmt::format(" (and {} more like it)", repeats);
  return line;
}

std::string as_json_members(const Subject& subject, std::string_view text, std::size_t repeats) {
  std::string line = fmt::format(R"("text":"{}")", escaped(text, Format::json));
  for (const auto& [name, value] :
       {std::pair{"endpoint", subject.endpoint}, std::pair{"sequence", subject.sequence},
        std::pair{"message", subject.message}}) {
    if (!value.empty()) line += fmt::format(R"(,"{}":"{}")", name, escaped(value, Format::json));
  }
  if (repeats > 0) line += fmt::format(R"(,"repeats":{})", repeats);
  return line;
}

spdlog::level::level_enum to_spdlog(Level level) {
  if (level == Level::debug) return spdlog::level::debug;
  if (level == Level::info) return spdlog::level::info;
  return level == Level::warning ? spdlog::level::warn : spdlog::level::err;
}

class Journal {
 public:
  Journal() {
    logger_.set_level(spdlog::level::debug);
    configure(Level::info, Format::text);
  }

  void configure(Level level, Format format) {
    const std::lock_guard lock(mutex_);
    threshold_ = level;
    format_ = format;
    logger_.set_pattern(format == Format::text
                            ? "%Y-%m-%dT%H:%M:%S.%eZ %-7l %v"
                            : R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l",%v})",
                        spdlog::pattern_time_type::utc);
  }

  void write(Level level, const Subject& subject, std::string_view text) {
    if (level < threshold_) return;
    const std::lock_guard lock(mutex_);
    if (std::chrono::steady_clock::now() >= period_end_) end_period();
    if (level < Level::warning || !fold(level, subject, text)) print(level, subject, text, 0);
  }

  void set_aliases(const Aliases& aliases) {
    const std::lock_guard lock(mutex_);
    aliases_ = aliases;
  }

  void flush() {
    const std::lock_guard lock(mutex_);
    end_period();
  }

 private:
  // Whether this period has seen the line already, whatever its sequence and message.
  bool fold(Level level, const Subject& subject, std::string_view text) {
    Line line{level, subject.endpoint, text.substr(0, max_part_size)};
    if (const auto seen = repeats_.find(line); seen != repeats_.end()) {
      ++seen->second;
      return true;
    }
    if (repeats_.size() < max_folded_lines) repeats_.emplace(std::move(line), 0);
    return false;
  }

  void end_period() {
    for (const auto& [line, repeats] : repeats_) {
      const auto& [level, endpoint, text] = line;
      if (repeats > 0) print(level, {.endpoint = endpoint}, text, repeats);
    }
    repeats_.clear();
    period_end_ = std::chrono::steady_clock::now() + folding_period;
  }

  void print(Level level, Subject subject, std::string_view text, std::size_t repeats) {
    const std::string endpoint = aliases_.shown(subject.endpoint);
    subject.endpoint = endpoint;
    const std::string line = format_ == Format::text ? as_text(subject, text, repeats)
                                                     : as_json_members(subject, text, repeats);
    logger_.log(to_spdlog(level), spdlog::string_view_t(line));
  }

  using Line = std::tuple<Level, std::string, std::string>;  // Level, endpoint and text.

  std::atomic<Level> threshold_;
  std::mutex mutex_;
  Format format_ = Format::text;
  Aliases aliases_;
  spdlog::logger logger_{"", std::make_shared<spdlog::sinks::stderr_sink_st>()};
  std::map<Line, std::size_t> repeats_;
  std::chrono::steady_clock::time_point period_end_;
};

// Never destroyed, since a thread may log while the process exits.
Journal& journal() {
  static Journal* const instance = [] {
    std::atexit(flush);
    return new Journal;
  }();
  return *instance;
}

}  // namespace

void configure(Level level, Format format) { journal().configure(level, format); }

void write(Level level, const Subject& subject, std::string_view text) {
  journal().write(level, subject, text);
}

void set_aliases(const Aliases& aliases) { journal().set_aliases(aliases); }

void flush() { journal().flush(); }

}  // namespace rmproxy::log
