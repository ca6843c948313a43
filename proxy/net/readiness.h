// Which of a thread's sockets are ready. Asio waits for the set as a whole.
//
// Asio would register a socket anew for each wait, which is a system call for each request and each
// response. Here a registration stays until it reports something that nobody waits for.
#pragma once

#include <sys/epoll.h>

#include <array>
#include <cstdint>
#include <span>

namespace rmproxy::net {

class Readiness {
 public:
  // One socket's place in the set. It must go before the socket is closed.
  class Member {
   public:
    Member(Readiness& set, int descriptor) : set_(set), descriptor_(descriptor) {}
    Member(const Member&) = delete;
    Member& operator=(const Member&) = delete;
    virtual ~Member() = default;

    // `events` is EPOLLIN or EPOLLOUT. False if the system has no room to watch the socket.
    bool await(std::uint32_t events);
    void leave();

   protected:
    // Once for each wait, or for several together. It may destroy any member.
    virtual void on_ready() = 0;

   private:
    friend class Readiness;
    bool register_for(std::uint32_t events);
    void report(std::uint32_t events);

    Readiness& set_;
    int descriptor_;
    std::uint32_t awaited_ = 0;
    std::uint32_t registered_ = 0;
  };

  // `descriptor` is an epoll instance, which is readable while any member is ready.
  explicit Readiness(int descriptor) : descriptor_(descriptor) {}

  void report_ready_members();

 private:
  int descriptor_;
  std::array<epoll_event, 64> events_{};
  std::span<epoll_event> unreported_;
};

}  // namespace rmproxy::net
