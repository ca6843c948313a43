// Ranges of IP addresses, such as 10.0.0.0/8.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/result.h"

namespace rmproxy::security {

// An IPv4 address is held as IPv6 maps it, so that both spellings of it are one address.
class IpAddress {
 public:
  static std::optional<IpAddress> parse(std::string_view text);

  std::string text() const;
  bool shares_prefix(const IpAddress& other, unsigned bits) const;

 private:
  std::array<unsigned char, 16> bytes_{};
};

class AddressRange {
 public:
  // One address, or an address and the length of its prefix.
  static Result<AddressRange> parse(std::string_view text);

  bool contains(const IpAddress& address) const { return base_.shares_prefix(address, bits_); }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
  IpAddress base_;
  unsigned bits_ = 0;
};

bool is_within(std::span<const AddressRange> ranges, std::string_view address);

}  // namespace rmproxy::security
