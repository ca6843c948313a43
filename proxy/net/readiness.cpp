#include "proxy/net/readiness.h"

#include <algorithm>

namespace rmproxy::net {

bool Readiness::Member::await(std::uint32_t events) {
  if (!register_for(registered_ | events)) return false;
  awaited_ |= events;
  return true;
}

void Readiness::Member::leave() {
  awaited_ = 0;
  register_for(0);
  for (epoll_event& event : set_.unreported_) {
    if (event.data.ptr == this) event.data.ptr = nullptr;
  }
}

bool Readiness::Member::register_for(std::uint32_t events) {
  if (events == registered_) return true;
  // An error or a hang-up is reported for any registration, so an empty one is removed.
  const int change = registered_ == 0 ? EPOLL_CTL_ADD : events == 0 ? EPOLL_CTL_DEL : EPOLL_CTL_MOD;
  epoll_event event{.events = events, .data = {.ptr = this}};
  if (::epoll_ctl(set_.descriptor_, change, descriptor_, &event) != 0) return false;
  registered_ = events;
  return true;
}

void Readiness::Member::report(std::uint32_t events) {
  if ((events & (EPOLLERR | EPOLLHUP)) != 0) events = EPOLLIN | EPOLLOUT;
  const std::uint32_t ended = events & awaited_;
  register_for(registered_ & ~(events & ~awaited_));
  awaited_ &= ~ended;
  if (ended != 0) on_ready();
}

void Readiness::report_ready_members() {
  const int count = ::epoll_wait(descriptor_, events_.data(), static_cast<int>(events_.size()), 0);
  unreported_ = std::span(events_).first(static_cast<std::size_t>(std::max(count, 0)));
  while (!unreported_.empty()) {
    const epoll_event event = unreported_.front();
    unreported_ = unreported_.subspan(1);
    if (event.data.ptr != nullptr) static_cast<Member*>(event.data.ptr)->report(event.events);
  }
}

}  // namespace rmproxy::net
