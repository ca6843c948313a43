#include "proxy/soap/transfer_encoding.h"

#include <openssl/evp.h>

#include <limits>
#include <memory>

#include "base/text.h"
#include "proxy/soap/escape.h"

namespace rmproxy::soap {
namespace {

Result<Bytes> decode_base64(std::string_view text) {
  const std::unique_ptr<EVP_ENCODE_CTX, decltype(&EVP_ENCODE_CTX_free)> context(
      EVP_ENCODE_CTX_new(), EVP_ENCODE_CTX_free);
  std::string bytes(text.size(), '\0');
  auto* out = reinterpret_cast<unsigned char*>(bytes.data());
  int most = 0;
  int last = 0;
  EVP_DecodeInit(context.get());
  if (text.size() > std::numeric_limits<int>::max() ||
      EVP_DecodeUpdate(context.get(), out, &most,
                       reinterpret_cast<const unsigned char*>(text.data()),
                       static_cast<int>(text.size())) < 0 ||
      EVP_DecodeFinal(context.get(), out + most, &last) < 0) {
    return Error{"its root part is not valid base64"};
  }
  bytes.resize(static_cast<std::size_t>(most) + static_cast<std::size_t>(last));
  return Bytes(std::move(bytes));
}

Result<Bytes> decode_quoted_printable(std::string_view text) {
  std::string bytes;
  for (std::size_t mark = 0; (mark = text.find('=')) != std::string_view::npos;) {
    bytes += text.substr(0, mark);
    text.remove_prefix(mark + 1);
    const std::size_t next = text.find_first_not_of(" \t\r");
    if (next == std::string_view::npos || text[next] == '\n') {  // A soft line break.
      text.remove_prefix(next == std::string_view::npos ? text.size() : next + 1);
      continue;
    }
    const auto byte = parse_integer<unsigned char>(text.substr(0, 2), 16);
    if (!byte || text.size() < 2) return Error{"its root part is not valid quoted-printable"};
    bytes += static_cast<char>(*byte);
    text.remove_prefix(2);
  }
  bytes += text;
  return Bytes(std::move(bytes));
}

}  // namespace

Result<Bytes> decode_part(const Bytes& content, std::string_view transfer_encoding) {
  const auto is = [&](std::string_view name) {
    return equal_ignoring_case(transfer_encoding, name);
  };
  if (is("") || is("binary") || is("8bit") || is("7bit")) return content;
  if (is("base64")) return decode_base64(content.view());
  if (is("quoted-printable")) return decode_quoted_printable(content.view());
  return Error{"its root part has the unknown Content-Transfer-Encoding " +
               excerpt(transfer_encoding)};
}

Bytes encode_base64(std::string_view bytes) {
  constexpr std::size_t step = 3 << 20;  // OpenSSL counts in an int, and pads unless 3 divides it.
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  for (std::size_t at = 0; at < bytes.size(); at += step) {
    const std::string_view piece = bytes.substr(at, step);
    EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()) + at / 3 * 4,
                    reinterpret_cast<const unsigned char*>(piece.data()),
                    static_cast<int>(piece.size()));
  }
  return Bytes(std::move(text));
}

}  // namespace rmproxy::soap
