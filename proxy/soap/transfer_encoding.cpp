#include "proxy/soap/transfer_encoding.h"

#include <Poco/MemoryStream.h>
#include <Poco/Net/QuotedPrintableDecoder.h>

#include "base/base64.h"
#include "base/text.h"
#include "proxy/soap/escape.h"

namespace rmproxy::soap {
namespace {

std::optional<std::string> from_quoted_printable(std::string_view text) {
  Poco::MemoryInputStream encoded(text.data(), static_cast<std::streamsize>(text.size()));
  Poco::Net::QuotedPrintableDecoder decoder(encoded);
  std::string bytes(text.size(), '\0');
  decoder.read(bytes.data(), static_cast<std::streamsize>(bytes.size()));
  bytes.resize(static_cast<std::size_t>(decoder.gcount()));
  return decoder.bad() ? std::nullopt : std::optional(std::move(bytes));
}

}  // namespace

Result<Bytes> decode_part(const Bytes& content, std::string_view transfer_encoding) {
  const auto is = [&](std::string_view name) {
    return equal_ignoring_case(transfer_encoding, name);
  };
  if (is("") || is("binary") || is("8bit") || is("7bit")) return content;
  if (!is("base64") && !is("quoted-printable")) {
    return Error{"its root part has the unknown Content-Transfer-Encoding " +
                 excerpt(transfer_encoding)};
  }
  auto bytes = is("base64") ? from_base64(content.view()) : from_quoted_printable(content.view());
  if (!bytes) return Error{"its root part is not valid " + std::string(transfer_encoding)};
  return Bytes(std::move(*bytes));
}

}  // namespace rmproxy::soap
