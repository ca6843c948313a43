// Under a cap on address space (ulimit -v), large bodies must leave room for the small allocations
// that no library survives the failure of.
#pragma once

#include <cstddef>

namespace rmproxy::net {

// Before threads start. It does nothing where there is no cap.
void adapt_to_address_space_cap();
// Always true where there is no cap, and for a small size.
bool has_address_space_for(std::size_t size);

}  // namespace rmproxy::net
