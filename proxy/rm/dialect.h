// The words of WS-ReliableMessaging, shared by the codec's reading and writing halves.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "proxy/rm/wire.h"
#include "proxy/soap/namespaces.h"

namespace rmproxy::rm {

constexpr std::string_view namespace_of(Version version) {
  return version == Version::v1_0 ? soap::ns::rm10 : soap::ns::rm11;
}

constexpr std::optional<Version> version_of_namespace(std::string_view uri) {
  if (uri == soap::ns::rm11) return Version::v1_1;
  if (uri == soap::ns::rm10) return Version::v1_0;
  return std::nullopt;
}

inline constexpr std::array<std::pair<IncompleteBehavior, std::string_view>, 3> behavior_names{{
    {IncompleteBehavior::no_discard, "NoDiscard"},
    {IncompleteBehavior::discard_following_first_gap, "DiscardFollowingFirstGap"},
    {IncompleteBehavior::discard_entire_sequence, "DiscardEntireSequence"},
}};

// Appends a SequenceAcknowledgement element that declares its namespaces.
void write_acknowledgement(std::string& out, Version version, const Acknowledgement& ack);

}  // namespace rmproxy::rm
