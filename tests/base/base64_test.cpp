#include "base/base64.h"

#include <gmock/gmock.h>

namespace rmproxy {
namespace {

TEST(Base64, GivesBackBytesOfAnyLength) {
  std::string bytes;
  for (int size = 0; size < 300; bytes += static_cast<char>(255 - size++)) {
    EXPECT_EQ(from_base64(to_base64(bytes)), bytes);
  }
}

TEST(Base64, PassesOverWhiteSpace) {
  EXPECT_EQ(from_base64("\n  b3Jk\r\n\tZXI\n=\n"), "order");
  EXPECT_EQ(from_base64(" \n"), "");
}

TEST(Base64, RefusesAnythingElse) {
  for (const char* text : {"b3JkZXI", "b3J=ZXI=", "b3JkZ===", "b3JkZX=I", "====", "b3Jk----",
                           "b3J_ZXI=", "b3\xC3\xA9", "b3JkZXI=b3Jk"}) {
    EXPECT_EQ(from_base64(text), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace rmproxy
