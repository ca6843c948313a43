// A renamed endpoint has two names: the one that people see, and the one that it is stored under.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace rmproxy {

class Aliases {
 public:
  void add(const std::string& stored, const std::string& shown) {
    if (stored == shown) return;
    shown_.emplace(stored, shown);
    stored_.emplace(shown, stored);
  }

  // Each gives a name back unchanged unless it has another.
  std::string shown(std::string_view stored) const { return look_up(shown_, stored); }
  std::string stored(std::string_view shown) const { return look_up(stored_, shown); }

 private:
  using Names = std::map<std::string, std::string, std::less<>>;

  static std::string look_up(const Names& names, std::string_view name) {
    const auto found = names.find(name);
    return found == names.end() ? std::string(name) : found->second;
  }

  Names shown_;
  Names stored_;
};

}  // namespace rmproxy
