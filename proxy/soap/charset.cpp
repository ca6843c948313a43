#include "proxy/soap/charset.h"

#include <fmt/core.h>
#include <libxml/encoding.h>
#include <unicode/ucnv.h>

#include <algorithm>
#include <cstdint>
#include <memory>

#include "base/text.h"
#include "proxy/soap/escape.h"
#include "proxy/soap/limits.h"

namespace rmproxy::soap {
namespace {

constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";

bool names_utf8(std::string_view encoding) {
  return encoding.empty() || equal_ignoring_case(encoding, "utf-8") ||
         equal_ignoring_case(encoding, "utf8");
}

// Templates often leave a blank line before the XML declaration.
Bytes without_lead_in(const Bytes& document) {
  const std::size_t mark = document.view().starts_with(utf8_mark) ? utf8_mark.size() : 0;
  return document.slice(
      std::min(document.view().find_first_not_of(" \t\r\n", mark), document.size()));
}

std::string_view declaration_of(std::string_view document) {
  if (!document.starts_with("<?xml") || !trim(document.substr(5, 1)).empty()) return {};
  const std::size_t end = document.find("?>");
  return end == std::string_view::npos ? "" : document.substr(0, end + 2);
}

std::string_view encoding_in(std::string_view declaration) {
  const std::size_t open = declaration.find_first_of("\"'", declaration.find("encoding"));
  if (open == std::string_view::npos) return {};
  return declaration.substr(open + 1, declaration.find(declaration[open], open + 1) - open - 1);
}

std::string_view encoding_of(const Bytes& document, std::string_view charset) {
  if (document.view().starts_with(utf8_mark)) return "UTF-8";
  const auto* start = reinterpret_cast<const xmlChar*>(document.view().data());
  switch (
      xmlDetectCharEncoding(start, static_cast<int>(std::min<std::size_t>(document.size(), 4)))) {
    case XML_CHAR_ENCODING_UTF16LE:
      return "UTF-16LE";
    case XML_CHAR_ENCODING_UTF16BE:
      return "UTF-16BE";
    default:
      return charset.empty() ? encoding_in(declaration_of(without_lead_in(document).view()))
                             : charset;
  }
}

Result<Bytes, Fault> transcode(std::string_view text, const std::string& encoding,
                               std::size_t max_size) {
  UErrorCode status = U_ZERO_ERROR;
  const char* name = ucnv_getAlias(encoding.c_str(), 0, &status);
  if (name == nullptr) {
    return Fault{.reason = fmt::format("The encoding {} is unknown. Use UTF-8.", excerpt(encoding)),
                 .http_status = 415};
  }
  // With no mark, ICU would assume big-endian, which is not what .NET writes.
  if (std::string_view(name) == "UTF-16") name = "UTF-16LE";
  const icu::LocalUConverterPointer decoder(ucnv_open(name, &status));
  ucnv_setToUCallBack(decoder.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr,
                      &status);
  if (text.size() > INT32_MAX) return too_large("The message", INT32_MAX);
  const std::size_t room = std::min<std::size_t>({4 * text.size(), max_size, INT32_MAX});
  const auto utf8 = std::make_unique_for_overwrite<char[]>(room);  // NOLINT(*-avoid-c-arrays)
  const int size =
      ucnv_toAlgorithmic(UCNV_UTF8, decoder.getAlias(), utf8.get(), static_cast<int>(room),
                         text.data(), static_cast<int>(text.size()), &status);
  if (status == U_BUFFER_OVERFLOW_ERROR) return too_large("In UTF-8, the message", max_size);
  if (status <= U_ZERO_ERROR) return Bytes(std::string(utf8.get(), size));
  return Fault{.reason =
                   fmt::format("The message is not valid in its encoding, {}.", excerpt(encoding))};
}

}  // namespace

Result<Bytes, Fault> to_utf8(Bytes document, std::string_view charset, std::size_t max_size) {
  if (const std::string_view encoding = encoding_of(document, charset); !names_utf8(encoding)) {
    auto decoded = transcode(document.view(), std::string(encoding), max_size);
    if (!decoded) return decoded;
    document = std::move(*decoded);
  }
  document = without_lead_in(document);
  const std::string_view declaration = declaration_of(document.view());
  if (!names_utf8(encoding_in(declaration))) {
    document = without_lead_in(document.slice(declaration.size()));
  }
  if (document.empty()) return Fault{.reason = "The message is empty. Send a SOAP envelope."};
  // The parser would take other first bytes for a sign of yet another encoding.
  if (!document.view().starts_with('<') ||
      document.view().substr(0, 4).find('\0') != std::string_view::npos) {
    return Fault{.reason = "The message is not XML: it does not start with a tag."};
  }
  return document;
}

}  // namespace rmproxy::soap
