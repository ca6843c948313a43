// The headers of an HTTP message or of a MIME part.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <algorithm>
#include "base/text.h"

namespace rmproxy::http {

struct Header {
  std::string name;
  std::string value;
  bool operator==(const Header&) const = default;
};
using Headers = std::vector<Header>;

// The first value of that header, or an empty view.
inline std::string_view find(const Headers& headers, std::string_view name) {
  for (const Header& header : headers) {
    if (equal_ignoring_case(header.name, name)) return header.value;
  }
  return {};
}

// Likewise, but it is added if there is none.
inline std::string& value_of(Headers& headers, std::string_view name) {
  for (Header& header : headers) {
    if (equal_ignoring_case(header.name, name)) return header.value;
  }
  return headers.emplace_back(Header{std::string(name)}).value;
}

inline void erase(Headers& headers, std::string_view name) {
  std::erase_if(headers, [&](const Header& each) { return equal_ignoring_case(each.name, name); });
}

inline bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(names, [&](auto known) { return equal_ignoring_case(name, known); });
}

// Names the caller's connection in each request on it, from the first that logs in. It counts as
// hop-by-hop, so no caller can send it and no target gets it.
inline constexpr std::string_view tie_header = "Rmproxy-Connection";

// The network layer takes these off what it receives, and writes its own.
inline bool is_hop_by_hop(std::string_view name) {
  return is_one_of(name, {"Connection", "Content-Length", "Expect", "Keep-Alive",
                          "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection", "TE",
                          "Trailer", "Transfer-Encoding", "Upgrade", "HTTP2-Settings", tie_header});
}

// These describe a body as it came, and so are written anew for each hop.
inline bool is_rewritten(std::string_view name) {
  return is_one_of(name, {"Content-Type", "Content-Encoding", "Content-MD5", "Content-Digest",
                          "SOAPAction", "Host", "Accept-Encoding", "MIME-Version"});
}

}  // namespace rmproxy::http
