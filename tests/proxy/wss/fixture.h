// Keys that are made once, and what the tests ask of an outcome.
#pragma once

#include <gmock/gmock.h>

#include "tests/proxy/config/keys.h"
#include "tests/proxy/wss/parties.h"

namespace rmproxy::wss {

using testing::HasSubstr;
using testing::Not;

inline constexpr std::string_view order = R"(<o:Order xmlns:o="urn:o">confidential</o:Order>)";
inline constexpr std::string_view sequence_header =
    "<r:Sequence><r:Identifier>urn:s</r:Identifier><r:MessageNumber>7</r:MessageNumber>"
    "</r:Sequence>";

inline Identity identity_named(const std::string& name) {
  const config::KeyFiles files(name);
  return *Identity::read(files.certificate, files.key, {});
}

inline Ends ends_of(const Party& party) {
  static const Identity client = identity_named("client");
  static const Identity service = identity_named("service");
  return {party, client, service};
}

// Empty if it was believed.
inline std::string cause_of(const Result<Verified, Refusal>& outcome) {
  return outcome ? "" : outcome.error().what();
}

// The offset of the text of the first element with that local name, at or after `from`.
inline std::size_t text_of_first(std::string_view xml, const std::string& name,
                                 std::size_t from = 0) {
  for (std::size_t at = xml.find(name, from); at != std::string_view::npos;
       at = xml.find(name, at + 1)) {
    const char before = xml[at - 1];
    const char after = xml[at + name.size()];
    const bool opens =
        xml[xml.rfind('<', at) + 1] != '/' && xml.rfind('<', at) > xml.rfind('>', at);
    if (opens && (before == '<' || before == ':') && (after == '>' || after == ' '))
      return xml.find('>', at) + 1;
  }
  return std::string_view::npos;
}

// A digit stays a digit, and base64 stays base64.
inline std::string changed_at(std::string text, std::size_t at) {
  text.at(at) = text.at(at) == '1' ? '2' : '1';
  return text;
}

}  // namespace rmproxy::wss
