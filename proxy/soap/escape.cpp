#include "proxy/soap/escape.h"

#include <libxml/chvalid.h>
#include <libxml/xmlstring.h>

#include <algorithm>
#include <array>
#include <boost/nowide/utf/utf.hpp>
#include <iterator>

namespace rmproxy::soap {
namespace {

namespace utf = boost::nowide::utf;

constexpr ByteSet needing_a_look([](unsigned char c) {
  return c < ' ' || c >= 0x80 || c == '&' || c == '<' || c == '>' || c == '"';
});

// The length of the character beyond ASCII that starts `text`, or 0 if XML cannot hold it.
std::size_t legal_character_length(std::string_view text) {
  constexpr std::array<int, 5> lowest_of_length{0, 0x80, 0x80, 0x800, 0x10000};
  int length = static_cast<int>(std::min<std::size_t>(text.size(), 4));
  const int code = xmlGetUTF8Char(reinterpret_cast<const xmlChar*>(text.data()), &length);
  const bool starts_a_character = static_cast<unsigned char>(text.front()) >= 0xC0;
  return starts_a_character && code >= lowest_of_length.at(length) && xmlIsCharQ(code) ? length : 0;
}

std::string_view replacement_for(char c) {
  switch (c) {
    case '&':
      return "&amp;";
    case '<':
      return "&lt;";
    case '>':
      return "&gt;";
    case '"':
      return "&quot;";
    case '\t':
      return "&#9;";
    case '\n':
      return "&#10;";
    case '\r':
      return "&#13;";
    default:
      return "\xEF\xBF\xBD";
  }
}

// `name` is what stands between & and ;.
std::optional<utf::code_point> code_called(std::string_view name) {
  constexpr std::pair<std::string_view, char> entities[] = {
      {"amp", '&'}, {"lt", '<'}, {"gt", '>'}, {"quot", '"'}, {"apos", '\''}};
  for (const auto& [entity, character] : entities) {
    if (name == entity) return character;
  }
  if (!name.starts_with('#')) return std::nullopt;
  const bool is_hex = name.starts_with("#x");
  const auto code = parse_integer<utf::code_point>(name.substr(is_hex ? 2 : 1), is_hex ? 16 : 10);
  return code && utf::is_valid_codepoint(*code) ? code : std::nullopt;
}

}  // namespace

void append_escaped(std::string& out, std::string_view text) {
  while (true) {
    const std::size_t plain = needing_a_look.first_in(text);
    out.append(text.substr(0, plain));
    if (plain == text.size()) return;
    text.remove_prefix(plain);

    const std::size_t length = legal_character_length(text);
    out.append(length > 0 ? text.substr(0, length) : replacement_for(text.front()));
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
}

std::string escaped(std::string_view text) {
  std::string out;
  append_escaped(out, text);
  return out;
}

std::string unescaped(std::string_view text) {
  constexpr std::size_t longest_reference = 16;
  std::string plain;
  for (std::size_t start = 0; (start = text.find('&')) != std::string_view::npos;) {
    plain += text.substr(0, start);
    text.remove_prefix(start + 1);
    const std::size_t end = text.substr(0, longest_reference).find(';');
    const auto code =
        end == std::string_view::npos ? std::nullopt : code_called(text.substr(0, end));
    utf::utf_traits<char>::encode(code.value_or('&'), std::back_inserter(plain));
    if (code) text.remove_prefix(end + 1);
  }
  return plain += text;
}

void append_element(std::string& out, std::string_view tag, std::string_view text) {
  append(out, "<", tag, ">");
  append_escaped(out, text);
  append(out, "</", tag, ">");
}

void append_attribute(std::string& out, std::string_view name, std::string_view value) {
  append(out, " ", name, "=\"");
  append_escaped(out, value);
  out += '"';
}

void append_binding(std::string& out, std::string_view prefix, std::string_view uri) {
  append_attribute(out, prefix.empty() ? "xmlns" : "xmlns:" + std::string(prefix), uri);
}

std::string excerpt(std::string_view text) {
  std::size_t length = std::min<std::size_t>(text.size(), 200);
  while (length > 0 && length < text.size() && (text[length] & 0xC0) == 0x80) --length;
  std::string out;
  append(out, "'", text.substr(0, length), length < text.size() ? "...'" : "'");
  return out;
}

}  // namespace rmproxy::soap
