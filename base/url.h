// An http or https URL, checked once where it enters.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"

namespace rmproxy {

struct Url {
  std::string text;  // As it was given.
  bool tls = false;
  std::string host;  // Lower case; an IPv6 address has no brackets.
  std::uint16_t port = 0;
  std::string authority;  // The value of a Host header.
  std::string target;     // Normalised path and query; at least "/".

  // Refuses a user name or password: URLs are shown in logs and on the status page.
  static Result<Url> parse(std::string_view text);

  std::string_view path() const { return std::string_view(target).substr(0, target.find('?')); }
  bool is_loopback() const;
  // Whether `other` has this scheme, host and port, and lies at or below this path.
  bool covers(const Url& other) const;
};

}  // namespace rmproxy
