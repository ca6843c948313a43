#include "proxy/security/digests.h"

#include <openssl/evp.h>

#include "proxy/soap/transfer_encoding.h"

namespace rmproxy::security {
namespace {

const unsigned char* raw(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

unsigned char* room_in(std::string& bytes) {
  return reinterpret_cast<unsigned char*>(bytes.data());
}

}  // namespace

std::string to_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(room_in(text), raw(bytes), static_cast<int>(bytes.size()));
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  const Result<Bytes> bytes = soap::decode_part(Bytes(nullptr, text), "base64");
  return bytes ? std::optional(std::string(bytes->view())) : std::nullopt;
}

std::string fingerprint(std::initializer_list<std::string_view> pieces) {
  std::string digests;
  for (const std::string_view piece : pieces) digests += sha256(piece);
  return sha256(digests);
}

}  // namespace rmproxy::security
