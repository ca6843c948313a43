// Checks URLs with Boost.URL and compares them.
#include "base/url.h"

#include <algorithm>
#include <boost/url/ipv4_address.hpp>
#include <boost/url/ipv6_address.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/pct_string_view.hpp>
#include <boost/url/url_view.hpp>

#include "base/text.h"

namespace rmproxy {
namespace {

namespace urls = boost::urls;

Error bad_url(std::string_view text, std::string_view problem) {
  const bool may_hold_password = text.find('@') != std::string_view::npos;
  const std::string name = may_hold_password ? "the URL" : "'" + std::string(text) + "'";
  return {name + " " + std::string(problem)};
}

// Boost's own normalisation also decodes %2F, which would name another resource.
std::string path_without_dot_segments(const urls::url_view& url) {
  std::string path;
  bool ends_in_dots = false;
  for (const urls::pct_string_view segment : url.encoded_segments()) {
    const std::string decoded = segment.decode();
    ends_in_dots = decoded == "." || decoded == "..";
    if (decoded == ".." && !path.empty()) path.erase(path.rfind('/'));
    if (!ends_in_dots) path.append("/").append(segment.data(), segment.size());
  }
  if (ends_in_dots || path.empty()) path += '/';
  return path;
}

// Some servers take "..%2F", "..%5C" or "..;" as a step up.
bool may_climb(std::string_view path) {
  const auto encoded = urls::make_pct_string_view(path);
  if (!encoded) return true;
  std::string decoded = "/" + encoded->decode() + "/";
  std::ranges::replace(decoded, '\\', '/');
  std::ranges::replace(decoded, ';', '/');
  return decoded.find("/../") != std::string::npos;
}

}  // namespace

Result<Url> Url::parse(std::string_view text) {
  // Boost 1.81 reads the host "10.0.0.1.example" as 10.0.0.1, so it is never shown a leading digit.
  const std::string_view given = trim(text);
  const std::size_t host_at = std::min(given.find("//"), given.size()) + 2;
  std::string masked(given);
  if (host_at < given.size() && parse_integer<int>(given.substr(host_at, 1))) masked[host_at] = 'x';

  const auto parsed = urls::parse_uri(masked);
  if (!parsed ||
      (parsed->has_authority() && !parsed->encoded_path().empty() && !parsed->is_path_absolute())) {
    return bad_url(text,
                   "is not a URL: write it as http://host:port/path, with spaces and other "
                   "special characters percent-encoded");
  }
  const bool tls = parsed->scheme_id() == urls::scheme::https;
  if (!tls && parsed->scheme_id() != urls::scheme::http) {
    return bad_url(text, "must begin with http:// or https://");
  }
  if (parsed->has_userinfo()) {
    return bad_url(text, "holds a user name or password: give credentials in their own settings");
  }

  std::string host(parsed->has_authority() ? given.substr(host_at, parsed->encoded_host().size())
                                           : "");
  std::ranges::transform(host, host.begin(), to_lower);
  if (host.empty() || host.find('%') != std::string::npos ||
      parsed->host_type() == urls::host_type::ipvfuture) {
    return bad_url(text, "needs a host name or an IP address");
  }

  const std::uint16_t default_port = tls ? 443 : 80;
  const std::uint16_t port = parsed->port().empty()
                                 ? default_port
                                 : parse_integer<std::uint16_t>(parsed->port()).value_or(0);
  if (port == 0) return bad_url(text, "needs a port from 1 to 65535");

  Url url{.text = std::string(text), .tls = tls, .port = port};
  url.host = host.starts_with('[') ? host.substr(1, host.size() - 2) : host;
  url.authority = port == default_port ? host : host + ":" + std::to_string(port);
  url.target = path_without_dot_segments(*parsed);
  if (parsed->has_query()) {
    url.target.append("?").append(parsed->encoded_query().data(), parsed->encoded_query().size());
  }
  return url;
}

bool Url::is_loopback() const {
  if (const auto address = urls::parse_ipv4_address(host)) return address->is_loopback();
  if (const auto address = urls::parse_ipv6_address(host)) {
    const auto bytes = address->to_bytes();
    if (address->is_v4_mapped()) return bytes[12] == 127;
    return bytes == urls::ipv6_address::bytes_type{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1};
  }
  return host == "localhost";
}

bool Url::covers(const Url& other) const {
  if (tls != other.tls || host != other.host || port != other.port) return false;
  if (!other.path().starts_with(path())) return false;
  const std::string_view below = other.path().substr(path().size());
  return (below.empty() || path().ends_with('/') || below.starts_with('/')) && !may_climb(below);
}

}  // namespace rmproxy
