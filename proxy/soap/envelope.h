// A scanned SOAP envelope, and what SOAP says about whom a header block is for.
#pragma once

#include <string_view>

#include "base/dialects.h"
#include "proxy/soap/outline.h"

namespace rmproxy::soap {

// The outline holds all of the Header and the Body's first element. It holds that element's
// descendants only if it is a Fault or belongs to WS-ReliableMessaging or WS-MakeConnection.
struct Envelope {
  Outline outline;
  Version version = Version::v1_1;

  Element root() const { return outline.nodes.empty() ? Element() : Element(outline, 0); }
  Element header() const;
  Element body() const;
  Element fault() const;
};

enum class Audience { ultimate_receiver, next, other };

Audience audience_of(Element block, Version version);
bool is_mandatory(Element block, Version version);

std::string_view role_attribute(Version version);  // SOAP 1.1 calls it "actor".
std::string_view next_role(Version version);

// The attributes that make a block mandatory, with the declaration that they need.
std::string_view mandatory_attributes(Version version);

}  // namespace rmproxy::soap
