// Immutable bytes with shared ownership, so that a body is sliced and passed on without a copy.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace rmproxy {

class Bytes {
 public:
  Bytes() = default;
  explicit Bytes(std::string text) {
    auto owner = std::make_shared<const std::string>(std::move(text));
    view_ = *owner;
    owner_ = std::move(owner);
  }
  // `view` stays valid for as long as `owner` lives; a null owner means static storage.
  Bytes(std::shared_ptr<const void> owner, std::string_view view)
      : owner_(std::move(owner)), view_(view) {}

  std::string_view view() const { return view_; }
  std::size_t size() const { return view_.size(); }
  bool empty() const { return view_.empty(); }
  Bytes slice(std::size_t offset, std::size_t length = std::string_view::npos) const {
    return {owner_, view_.substr(offset, length)};
  }

 private:
  std::shared_ptr<const void> owner_;
  std::string_view view_;
};

// Pieces that make one body when written one after another.
using Chunks = std::vector<Bytes>;

inline std::size_t size_of(const Chunks& chunks) {
  std::size_t size = 0;
  for (const Bytes& chunk : chunks) size += chunk.size();
  return size;
}

inline std::string join(const Chunks& chunks) {
  std::string whole;
  for (const Bytes& chunk : chunks) whole += chunk.view();
  return whole;
}

}  // namespace rmproxy
