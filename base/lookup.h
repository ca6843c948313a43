// Finds an object in a map of pointers.
#pragma once

namespace rmproxy {

// Null if the map does not have the key.
template <typename Map, typename Key>
auto* pointer_in(const Map& map, const Key& key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : std::to_address(found->second);
}

}  // namespace rmproxy
