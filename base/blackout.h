// A text in which parts, which may overlap, are struck out.
#pragma once

#include <algorithm>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

namespace rmproxy {

inline constexpr std::string_view hidden_mark = "(hidden)";

class Blackout {
 public:
  explicit Blackout(std::string_view text) : text_(text), is_struck_(text.size()) {}

  void strike(std::string_view part) {
    std::fill_n(is_struck_.begin() + (part.data() - text_.data()), part.size(), true);
  }

  // memmem, unlike find, is linear whatever the two hold.
  void strike_each(std::string_view value) {
    for (std::string_view rest = text_; !value.empty() && rest.size() >= value.size();) {
      const void* found = ::memmem(rest.data(), rest.size(), value.data(), value.size());
      if (found == nullptr) return;
      rest.remove_prefix(static_cast<const char*>(found) - rest.data());
      strike(rest.substr(0, value.size()));
      rest.remove_prefix(value.size());
    }
  }

  // Each struck byte becomes a star, so that offsets and lengths still hold.
  std::string starred() const {
    std::string out(text_);
    for (std::size_t i = 0; i < out.size(); ++i) {
      if (is_struck_[i]) out[i] = '*';
    }
    return out;
  }

  std::string shown() const {
    std::string out;
    for (std::size_t i = 0; i < text_.size(); ++i) {
      if (!is_struck_[i]) {
        out += text_[i];
      } else if (i == 0 || !is_struck_[i - 1]) {
        out += hidden_mark;
      }
    }
    return out;
  }

 private:
  std::string_view text_;
  std::vector<bool> is_struck_;
};

}  // namespace rmproxy
