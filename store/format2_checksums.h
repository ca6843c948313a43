// The checksums that format 2 wrote. Its rows keep them until they are next written, since a
// migration would have to read every body. They are only ever verified.
#pragma once

#include <cstdint>
#include <span>

#include "store/records.h"

namespace rmproxy::store::format2 {

std::uint64_t checksum_of(const Delivery& delivery);
std::uint64_t checksum_of(const Message& message);
std::uint32_t seal_of(std::span<const std::uint64_t> numbers);

}  // namespace rmproxy::store::format2
