// Finds entries in the audit trail, and with each all the others of its message. There is no
// index, which every message would pay for: a search reads the trail, from its newest end.
//
// Failure: thrown as a Failure.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "store/audit/archive.h"
#include "store/audit/entries.h"

namespace rmproxy::store::audit {

struct Search {
  Sieve sieve = Sieve::for_all();  // It must let through every block that has a match.
  // Names what matches, if anything does. Unset: all entries are listed, each by itself.
  std::function<std::string_view(const Entry&)> match;
  Position before = Position::end;
  std::size_t limit = 1;    // Of matches. It ends only between blocks, so there may be more.
  Duration patience{1000};  // Then it ends with the matches that it has.
};

struct Finding {
  std::shared_ptr<const AuditBlock> block;
  std::size_t index = 0;  // In the block.
  Entry entry;
  std::string_view matched;  // Empty if it only belongs to a message that matched.
};

struct Findings {
  std::vector<Finding> found;  // Newest first.
  std::optional<Position> next;
  std::size_t damaged = 0;
};

Findings search(Archive& archive, const Search& search);

// Gives every block, newest first, and counts the places that could not be read.
std::size_t for_each_block(Archive& archive, const std::function<void(const AuditBlock&)>& use);

}  // namespace rmproxy::store::audit
