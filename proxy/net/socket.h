// TCP sockets and their addresses. Every socket is non-blocking, close-on-exec and without delay.
#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "base/files.h"
#include "base/result.h"

namespace rmproxy::net {

struct Address {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;

  sockaddr* raw() { return reinterpret_cast<sockaddr*>(&storage); }
  const sockaddr* raw() const { return reinterpret_cast<const sockaddr*>(&storage); }
  std::string host() const;  // An IPv4 peer of an IPv6 socket is written as IPv4.
  std::uint16_t port() const;
  bool operator==(const Address& other) const;
};
using Addresses = std::vector<Address>;

// At least one address. Blocks, unless `host` is an IP address.
Result<Addresses> resolve(const std::string& host, std::uint16_t port);
bool is_ip_address(const std::string& host);
std::string host_and_port(const std::string& host, std::uint16_t port);

struct Socket : FileDescriptor {
  using FileDescriptor::FileDescriptor;

  static Result<Socket, std::error_code> open(const Address& address);
  static Result<Socket> listen(std::string_view host_and_port);
  static Result<Socket, std::error_code> accept(int listener, Address& peer);
};

Address local_address(int descriptor);
// Starts to connect, or checks on an earlier call. False while it is under way.
Result<bool, std::error_code> try_connect(int descriptor, const Address& address);
// Whether the connection has been reset, which reading no longer shows once input has ended.
bool is_reset(int descriptor);
// Raises the process's limit on open files as far as is allowed, and returns it.
std::size_t raise_descriptor_limit();

inline std::error_code last_system_error() { return {errno, std::generic_category()}; }

}  // namespace rmproxy::net
