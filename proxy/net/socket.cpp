// The system calls behind socket.h.
#include "proxy/net/socket.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/text.h"

namespace rmproxy::net {
namespace {

constexpr int socket_flags = SOCK_NONBLOCK | SOCK_CLOEXEC;

void set_option(const Socket& socket, int level, int name, int value) {
  ::setsockopt(socket.get(), level, name, &value, sizeof value);
}

Result<Address> listening_address(std::string_view text) {
  const std::size_t colon = std::min(text.rfind(':'), text.size());
  std::string host(text.substr(0, colon));
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  const auto port = parse_integer<std::uint16_t>(text.substr(std::min(colon + 1, text.size())));
  if (!port || host.empty() || (!bracketed && host.find(':') != std::string::npos)) {
    return Error{"write it as host:port, such as 127.0.0.1:8080 or [::1]:8080"};
  }
  const Result<Addresses> found = resolve(host, *port);
  if (!found) return found.error();
  // For a name such as localhost, IPv4 is the kind that every caller tries.
  const auto ipv4 = std::ranges::find_if(
      *found, [](const Address& address) { return address.storage.ss_family == AF_INET; });
  return ipv4 == found->end() ? found->front() : *ipv4;
}

}  // namespace

std::string Address::host() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  ::getnameinfo(raw(), size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  std::string_view host = text.data();
  constexpr std::string_view mapped = "::ffff:";
  if (host.starts_with(mapped) && host.find('.') != std::string_view::npos) {
    host.remove_prefix(mapped.size());
  }
  return std::string(host.substr(0, host.find('%')));
}

std::uint16_t Address::port() const {
  static_assert(offsetof(sockaddr_in, sin_port) == offsetof(sockaddr_in6, sin6_port));
  sockaddr_in prefix{};
  std::memcpy(&prefix, &storage, sizeof prefix);
  return ntohs(prefix.sin_port);
}

bool Address::operator==(const Address& other) const {
  return size == other.size && std::memcmp(raw(), other.raw(), size) == 0;
}

Result<Addresses> resolve(const std::string& host, std::uint16_t port) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = ::getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found)) {
    return Error{"the name " + host + " was not resolved (" + ::gai_strerror(error) + ")"};
  }
  Addresses addresses;
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    Address& address = addresses.emplace_back();
    address.size = entry->ai_addrlen;
    std::memcpy(&address.storage, entry->ai_addr, address.size);
  }
  ::freeaddrinfo(found);
  return addresses;
}

bool is_ip_address(const std::string& host) {
  in6_addr binary{};
  return ::inet_pton(AF_INET, host.c_str(), &binary) == 1 ||
         ::inet_pton(AF_INET6, host.c_str(), &binary) == 1;
}

std::string host_and_port(const std::string& host, std::uint16_t port) {
  const bool ipv6 = host.find(':') != std::string::npos;
  return (ipv6 ? "[" + host + "]" : host) + ":" + std::to_string(port);
}

Result<Socket, std::error_code> Socket::open(const Address& address) {
  Socket socket(::socket(address.storage.ss_family, SOCK_STREAM | socket_flags, 0));
  if (!socket) return last_system_error();
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);  // Accepted sockets inherit it.
  return socket;
}

Result<Socket> Socket::listen(std::string_view host_and_port) {
  const std::string failure = "cannot listen on '" + std::string(host_and_port) + "': ";
  const Result<Address> address = listening_address(host_and_port);
  if (!address) return Error{failure + address.error().message};
  Result<Socket, std::error_code> socket = open(*address);
  if (!socket) return Error{failure + socket.error().message()};

  set_option(*socket, SOL_SOCKET, SO_REUSEADDR, 1);
  if (address->storage.ss_family == AF_INET6) set_option(*socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (::bind(socket->get(), address->raw(), address->size) != 0 ||
      ::listen(socket->get(), SOMAXCONN) != 0) {
    const std::error_code error = last_system_error();
    const bool taken = error == std::errc::address_in_use;
    return Error{failure + error.message() +
                 (taken ? "; stop the program that has this port, or choose another" : "")};
  }
  return std::move(*socket);
}

Result<Socket, std::error_code> Socket::accept(int listener, Address& peer) {
  Socket socket(::accept4(listener, peer.raw(), &peer.size, socket_flags));
  if (!socket) return last_system_error();
  return socket;
}

Address local_address(int descriptor) {
  Address address;
  ::getsockname(descriptor, address.raw(), &address.size);
  return address;
}

Result<bool, std::error_code> try_connect(int descriptor, const Address& address) {
  if (::connect(descriptor, address.raw(), address.size) != 0 && errno != EISCONN) {
    if (errno == EINPROGRESS || errno == EALREADY) return false;
    return last_system_error();
  }
  // With nothing listening on a local port, TCP can connect a socket to itself.
  if (local_address(descriptor) == address) {
    return std::make_error_code(std::errc::connection_refused);
  }
  return true;
}

bool is_reset(int descriptor) {
  pollfd watched{.fd = descriptor};
  return ::poll(&watched, 1, 0) > 0;
}

std::size_t raise_descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit raised{limit.rlim_max, limit.rlim_max};
  return ::setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

}  // namespace rmproxy::net
