// Finds a form of CreateSequence that a partner takes, from the way it refuses the others.
#pragma once

#include <algorithm>
#include <vector>

#include "proxy/rm/wire.h"

namespace rmproxy::rm {

struct Proposal {
  Dialect dialect;
  bool offer = false;
  bool operator==(const Proposal&) const = default;
};

class Negotiation {
 public:
  enum class Refusal {
    sequence,      // CreateSequenceRefused: understood, so the Offer is the likely cause.
    soap_version,  // VersionMismatch, or HTTP 415.
    other,
  };
  struct Freedom {
    bool rm_version = false;
    bool soap_version = false;
  };

  Negotiation(const Proposal& first, Freedom freedom) : freedom_(freedom), tried_{first} {}

  const Proposal& proposal() const { return tried_.back(); }

  // Moves to another proposal. When none is left it starts over, and returns false.
  bool refused(Refusal refusal) {
    for (const Proposal& candidate : candidates(refusal)) {
      if (std::ranges::find(tried_, candidate) != tried_.end()) continue;
      tried_.push_back(candidate);
      return true;
    }
    tried_.resize(1);
    return false;
  }

 private:
  std::vector<Proposal> candidates(Refusal refusal) const {
    const auto [dialect, offer] = proposal();
    const bool first_offer = tried_.front().offer;
    if (refusal == Refusal::soap_version) {
      if (!freedom_.soap_version) return {};
      const auto other =
          dialect.soap == soap::Version::v1_1 ? soap::Version::v1_2 : soap::Version::v1_1;
      return {{{dialect.rm, other, dialect.addressing}, offer}};
    }
    std::vector<Proposal> next;
    if (refusal == Refusal::sequence) next.push_back({dialect, !offer});
    if (freedom_.rm_version) {
      next.push_back({{Version::v1_1, dialect.soap, AddressingVersion::v2005_08}, first_offer});
      next.push_back({{Version::v1_0, dialect.soap, AddressingVersion::v2005_08}, first_offer});
      next.push_back({{Version::v1_0, dialect.soap, AddressingVersion::v2004_08}, first_offer});
    }
    return next;
  }

  Freedom freedom_;
  std::vector<Proposal> tried_;
};

}  // namespace rmproxy::rm
