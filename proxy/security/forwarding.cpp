#include "proxy/security/forwarding.h"

#include "base/http.h"
#include "base/text.h"

namespace rmproxy::security {
namespace {

constexpr std::string_view forwarded_for = "X-Forwarded-For";
constexpr std::string_view forwarded_proto = "X-Forwarded-Proto";

// The items of a list that may be spread over several lines. The nearest proxy's is the last.
std::vector<std::string_view> items_of(const http::Headers& headers, std::string_view name) {
  std::vector<std::string_view> items;
  for (const http::Header& header : headers) {
    if (!equal_ignoring_case(header.name, name)) continue;
    std::string_view rest = header.value;
    for (std::size_t comma = 0; comma != std::string_view::npos; rest.remove_prefix(comma + 1)) {
      comma = rest.find(',');
      items.push_back(trim(rest.substr(0, comma)));
    }
  }
  return items;
}

// Some balancers add the port: "192.0.2.1:4711" or "[2001:db8::1]:4711".
std::string address_in(std::string_view item) {
  std::optional<IpAddress> address = IpAddress::parse(item);
  if (!address) {
    address = IpAddress::parse(item.starts_with('[') ? item.substr(1, item.find(']') - 1)
                                                     : item.substr(0, item.find(':')));
  }
  return address ? address->text() : "unknown";
}

// With two, one may be the sender's own.
std::string only_value(const http::Headers& headers, std::string_view name) {
  const auto count = std::ranges::count_if(
      headers, [&](const http::Header& header) { return equal_ignoring_case(header.name, name); });
  return count == 1 ? std::string(http::find(headers, name)) : std::string();
}

bool is_about_forwarding(std::string_view name) {
  constexpr std::string_view family = "X-Forwarded-";
  return equal_ignoring_case(name.substr(0, family.size()), family) ||
         equal_ignoring_case(name, "Forwarded") || equal_ignoring_case(name, "X-Real-IP");
}

}  // namespace

void Forwarding::apply(http::ReceivedRequest& request) const {
  bool is_forwarded = false;
  if (is_within(trusted_proxies, request.peer_address)) {
    // Each trusted hop vouches for the one before it, and for nothing earlier.
    for (auto hops = items_of(request.headers, forwarded_for);
         !hops.empty() && is_within(trusted_proxies, request.peer_address); hops.pop_back()) {
      request.peer_address = address_in(hops.back());
      is_forwarded = true;
    }
    if (const auto schemes = items_of(request.headers, forwarded_proto); !schemes.empty()) {
      request.tls = equal_ignoring_case(schemes.back(), "https");
    }
    // The connection's own certificate is the balancer's.
    if (is_forwarded || !certificate_header.empty()) {
      request.client_certificate = only_value(request.headers, certificate_header);
    }
  }
  std::erase_if(request.headers, [&](const http::Header& header) {
    return is_about_forwarding(header.name) || equal_ignoring_case(header.name, certificate_header);
  });
  if (!is_forwarded) return;
  request.headers.push_back({std::string(forwarded_for), request.peer_address});
  request.headers.push_back({std::string(forwarded_proto), request.tls ? "https" : "http"});
}

}  // namespace rmproxy::security
