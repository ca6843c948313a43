#include "base/base64.h"

#include <openssl/evp.h>

#include <climits>
#include <memory>

namespace rmproxy {

std::string to_base64(std::string_view bytes) {
  constexpr std::size_t step = 3 << 20;  // OpenSSL counts in an int, and pads unless 3 divides it.
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  for (std::size_t at = 0; at < bytes.size(); at += step) {
    const std::string_view piece = bytes.substr(at, step);
    EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()) + at / 3 * 4,
                    reinterpret_cast<const unsigned char*>(piece.data()),
                    static_cast<int>(piece.size()));
  }
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  const std::unique_ptr<EVP_ENCODE_CTX, decltype(&EVP_ENCODE_CTX_free)> context(
      EVP_ENCODE_CTX_new(), EVP_ENCODE_CTX_free);
  std::string bytes(text.size(), '\0');
  auto* out = reinterpret_cast<unsigned char*>(bytes.data());
  int most = 0;
  int last = 0;
  EVP_DecodeInit(context.get());
  if (text.size() > INT_MAX ||
      EVP_DecodeUpdate(context.get(), out, &most,
                       reinterpret_cast<const unsigned char*>(text.data()),
                       static_cast<int>(text.size())) < 0 ||
      EVP_DecodeFinal(context.get(), out + most, &last) < 0) {
    return std::nullopt;
  }
  bytes.resize(static_cast<std::size_t>(most) + static_cast<std::size_t>(last));
  return bytes;
}

}  // namespace rmproxy
