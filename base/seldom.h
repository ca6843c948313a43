// A container that is nearly always empty, in an object of which there are very many. It takes the
// room of one pointer until it is changed.
#pragma once

#include <memory>

namespace rmproxy {

template <typename Container>
class Seldom {
 public:
  const Container* operator->() const {
    static const Container none;
    return content_ ? content_.get() : &none;
  }
  Container& edit() {
    if (!content_) content_ = std::make_unique<Container>();
    return *content_;
  }
  void clear() { content_.reset(); }

 private:
  std::unique_ptr<Container> content_;
};

}  // namespace rmproxy
