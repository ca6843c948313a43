#include "proxy/core/runtime/passed_headers.h"

#include <algorithm>
#include <array>

#include "base/connection_login.h"
#include "base/text.h"

namespace rmproxy::core {
namespace {

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(names, [&](auto known) { return equal_ignoring_case(name, known); });
}

// Metro offers Fast Infoset, and given the offer answers in it, which we cannot read.
bool invites_binary_xml(std::string_view name, std::string_view value) {
  return equal_ignoring_case(name, "Accept") && value.find("fastinfoset") != std::string_view::npos;
}

template <typename Visit>
void for_each_header(std::string_view lines, const Visit& visit) {
  for_each_piece(lines, '\n', [&](std::string_view line) {
    const std::size_t colon = line.find(':');
    if (colon != std::string_view::npos) visit(line.substr(0, colon), line.substr(colon + 1));
  });
}

}  // namespace

void append_header(std::string& lines, std::string_view name, std::string_view value) {
  append(lines, name, ":", value, "\n");
}

std::string passed_headers(const http::Headers& headers) {
  std::string lines;
  for (const auto& [name, value] : headers) {
    if (!is_one_of(name, {"Content-Type", "Content-Length", "Content-Encoding", "Content-MD5",
                          "Content-Digest", "Digest", "SOAPAction", "Host", "Accept-Encoding",
                          "Expect", "Prefer", "Preference-Applied", "MIME-Version", "Date",
                          "Connection", "Keep-Alive", "Proxy-Authorization", "HTTP2-Settings"}) &&
        // Many servers take an underscore in a name for a hyphen.
        !is_one_of(name, {caller_header, "Rmproxy_Caller", "Rmproxy.Caller"}) &&
        !invites_binary_xml(name, value)) {
      append_header(lines, name, value);
    }
  }
  return lines;
}

std::string sequence_headers(std::string_view passed) {
  std::string lines;
  for_each_header(passed, [&](std::string_view name, std::string_view value) {
    if (!is_one_of(name,
                   {idempotency_header, redelivery_header, caller_header, http::tie_header})) {
      append_header(lines, name, value);
    }
  });
  return lines;
}

http::Headers to_headers(std::string_view lines) {
  http::Headers headers;
  headers.reserve(static_cast<std::size_t>(std::ranges::count(lines, '\n')) + 4);
  for_each_header(lines, [&](std::string_view name, std::string_view value) {
    headers.push_back({std::string(name), std::string(value)});
  });
  return headers;
}

std::string_view find_header(std::string_view lines, std::string_view name) {
  std::string_view found;
  for_each_header(lines, [&](std::string_view candidate, std::string_view value) {
    if (found.empty() && equal_ignoring_case(candidate, name)) found = value;
  });
  return found;
}

bool is_from_another_proxy(std::string_view lines) {
  int proxies = 0;  // Our own mark is among them.
  for_each_header(lines, [&](std::string_view name, std::string_view value) {
    if (equal_ignoring_case(name, "Via") && value.find("rmproxy-") != std::string_view::npos)
      ++proxies;
  });
  return proxies > 1;
}

}  // namespace rmproxy::core
