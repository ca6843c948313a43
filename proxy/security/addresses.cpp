#include "proxy/security/addresses.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace rmproxy::security {
namespace {

constexpr std::string_view mapped_ipv4 = "::ffff:";

bool is_written_as_ipv4(std::string_view text) { return text.find(':') == std::string_view::npos; }

}  // namespace

std::optional<IpAddress> IpAddress::parse(std::string_view text) {
  const std::string ipv6 = std::string(is_written_as_ipv4(text) ? mapped_ipv4 : "").append(text);
  if (is_written_as_ipv4(text) && text.find('.') == std::string_view::npos) return std::nullopt;
  IpAddress address;
  if (::inet_pton(AF_INET6, ipv6.c_str(), address.bytes_.data()) != 1) return std::nullopt;
  return address;
}

std::string IpAddress::text() const {
  std::array<char, INET6_ADDRSTRLEN> buffer{};
  std::string_view text = ::inet_ntop(AF_INET6, bytes_.data(), buffer.data(), buffer.size());
  if (text.starts_with(mapped_ipv4) && text.find('.') != std::string_view::npos) {
    text.remove_prefix(mapped_ipv4.size());
  }
  return std::string(text);
}

bool IpAddress::shares_prefix(const IpAddress& other, unsigned bits) const {
  const unsigned whole = bits / 8;
  return std::equal(bytes_.begin(), bytes_.begin() + whole, other.bytes_.begin()) &&
         (bits % 8 == 0 || (bytes_.at(whole) ^ other.bytes_.at(whole)) >> (8 - bits % 8) == 0);
}

Result<AddressRange> AddressRange::parse(std::string_view text) {
  const std::size_t slash = text.find('/');
  const std::string_view address = text.substr(0, slash);
  const unsigned most = is_written_as_ipv4(address) ? 32 : 128;
  const std::optional<IpAddress> base = IpAddress::parse(address);
  const std::optional<unsigned> bits =
      slash == std::string_view::npos ? most : parse_integer<unsigned>(text.substr(slash + 1));
  if (!base || !bits || *bits > most) {
    return Error{fmt::format(
        R"("{}" is not an IP address or a range, such as "10.0.0.0/8" or "fd00::/8")", text)};
  }
  AddressRange range;
  range.text_ = text;
  range.base_ = *base;
  range.bits_ = 128 - most + *bits;
  return range;
}

bool is_within(std::span<const AddressRange> ranges, std::string_view address) {
  if (ranges.empty()) return false;
  const std::optional<IpAddress> parsed = IpAddress::parse(address);
  return parsed && std::ranges::any_of(
                       ranges, [&](const AddressRange& range) { return range.contains(*parsed); });
}

}  // namespace rmproxy::security
