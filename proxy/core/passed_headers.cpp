#include "proxy/core/passed_headers.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace rmproxy::core {
namespace {

constexpr std::size_t max_jar_size = 16 << 10;

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(names, [&](auto known) { return equal_ignoring_case(name, known); });
}

// Metro offers Fast Infoset, and given the offer answers in it, which we cannot read.
bool invites_binary_xml(std::string_view name, std::string_view value) {
  return equal_ignoring_case(name, "Accept") && value.find("fastinfoset") != std::string_view::npos;
}

template <typename Visit>
void for_each_piece(std::string_view text, char separator, const Visit& visit) {
  while (!text.empty()) {
    const std::size_t end = std::min(text.find(separator), text.size());
    visit(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
}

template <typename Visit>
void for_each_header(std::string_view lines, const Visit& visit) {
  for_each_piece(lines, '\n', [&](std::string_view line) {
    const std::size_t colon = line.find(':');
    if (colon != std::string_view::npos) visit(line.substr(0, colon), line.substr(colon + 1));
  });
}

void set_cookie(std::string& jar, std::string_view cookie) {
  const std::size_t equals = cookie.find('=');
  if (equals == std::string_view::npos) return;
  std::string updated;
  bool replaced = false;
  const auto add = [&](std::string_view pair) { (updated += updated.empty() ? "" : "; ") += pair; };
  for_each_piece(jar, ';', [&](std::string_view piece) {
    const bool same = trim(piece).starts_with(cookie.substr(0, equals + 1));
    add(same ? cookie : trim(piece));
    replaced = replaced || same;
  });
  if (!replaced) add(cookie);
  jar = std::move(updated);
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
        !invites_binary_xml(name, value)) {
      append_header(lines, name, value);
    }
  }
  return lines;
}

std::string sequence_headers(std::string_view passed) {
  std::string lines;
  for_each_header(passed, [&](std::string_view name, std::string_view value) {
    if (!is_one_of(name, {idempotency_header, redelivery_header})) {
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

bool update_cookies(std::string& jar, const http::Headers& response) {
  bool changed = false;
  for (const auto& [name, value] : response) {
    if (!equal_ignoring_case(name, "Set-Cookie")) continue;
    std::string updated = jar;
    set_cookie(updated, trim(std::string_view(value).substr(0, value.find(';'))));
    if (updated == jar || updated.size() > max_jar_size) continue;
    jar = std::move(updated);
    changed = true;
  }
  return changed;
}

void add_cookies(http::Headers& request, std::string_view jar) {
  if (jar.empty()) return;
  const auto own = std::ranges::find_if(request, [](const http::Header& header) {
    return equal_ignoring_case(header.name, "Cookie");
  });
  if (own == request.end()) {
    request.push_back({"Cookie", std::string(jar)});
  } else {
    for_each_piece(jar, ';',
                   [&](std::string_view cookie) { set_cookie(own->value, trim(cookie)); });
  }
}

}  // namespace rmproxy::core
