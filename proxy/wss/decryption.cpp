#include "proxy/wss/decryption.h"

#include "proxy/soap/escape.h"
#include "proxy/soap/splice.h"
#include "proxy/wss/canonical.h"
#include "proxy/wss/ciphers.h"
#include "proxy/wss/names.h"
#include "proxy/wss/refusal.h"

namespace rmproxy::wss {
namespace {

using soap::Element;

constexpr std::size_t max_encrypted_parts = 64;

bool is_data(Element element) { return element.is(uri::xenc, "EncryptedData"); }

// In document order.
std::vector<Element> encrypted_parts_of(const soap::Envelope& envelope) {
  std::vector<Element> parts;
  for (const Element block : envelope.header().children()) {
    if (is_data(block) || block.is(uri::wsse11, "EncryptedHeader")) parts.push_back(block);
    if (!is_our_security_header(block, envelope.version)) continue;
    for (const Element element : block.children()) {
      if (is_data(element)) parts.push_back(element);
    }
  }
  if (is_data(envelope.body().first_child())) parts.push_back(envelope.body().first_child());
  if (parts.size() > max_encrypted_parts)
    throw Refusal("it has more than {} encrypted parts", max_encrypted_parts);
  return parts;
}

void check_manifests(const Layout& layout, const std::vector<Element>& parts) {
  for (const Element element : layout.security().children()) {
    const Element list = element.is(uri::xenc, "ReferenceList")
                             ? element
                             : element.child(uri::xenc, "ReferenceList");
    for (const Element reference : list.children()) {
      const std::string_view target = reference.attribute("", "URI").value_or("");
      const auto is_meant = [&](Element part) {
        return target.substr(1) == id_of(part) || target.substr(1) == id_of(part.first_child());
      };
      if (!target.starts_with('#') || std::ranges::none_of(parts, is_meant)) {
        throw Refusal("it asks to decrypt {}, which is not its Body, a header or a token",
                      soap::excerpt(target));
      }
    }
  }
}

// Parts mostly share a key, which takes longer to derive than they do to decrypt.
using KeysByInfo = std::map<std::string_view, std::string>;

const std::string& key_of(Element data, NamedKeys& keys, const Layout& layout, KeysByInfo& known) {
  const Element info = data.child(uri::dsig, "KeyInfo");
  std::string& key =
      known[data.outline().source.view().substr(info.outer().begin, info.outer().size())];
  if (!key.empty()) return key;
  return key = info ? keys.in(info, layout).bytes
                    : keys.wrapped_in(layout.security().child(uri::xenc, "EncryptedKey")).bytes;
}

std::string plaintext_of(Element data, const policy::Protection& protection, NamedKeys& keys,
                         const Layout& layout, KeysByInfo& known) {
  const std::string_view algorithm = algorithm_of(data.child(uri::xenc, "EncryptionMethod"));
  if (algorithm != uri::cipher(protection.suite)) {
    throw Refusal("it is encrypted with {}, where the policy has {}", soap::excerpt(algorithm),
                  uri::cipher(protection.suite));
  }
  const std::string& key = key_of(data, keys, layout, known);
  keys.note_decryption();
  std::optional<std::string> plain =
      decrypt(protection.suite, key,
              bytes_in(data.child(uri::xenc, "CipherData").child(uri::xenc, "CipherValue")));
  if (!plain) throw Refusal("an encrypted part was changed, or does not fit its key");
  return std::move(*plain);
}

}  // namespace

bool Decrypted::was_encrypted(soap::Span span) const {
  return std::ranges::any_of(plaintexts, [&](soap::Span plain) {
    return plain.begin <= span.begin && span.end <= plain.end;
  });
}

Decrypted decrypt_envelope(const Exchange& exchange, const soap::Envelope& envelope,
                           const Layout& layout, NamedKeys& keys, const soap::Limits& limits) {
  const std::vector<Element> parts = encrypted_parts_of(envelope);
  check_manifests(layout, parts);
  if (parts.empty()) return {envelope};
  // Its signature is over the ciphertext, so any other plaintext would go unchecked.
  if (exchange.protection().encrypt_before_signing &&
      parts.front().outer().begin < envelope.body().outer().begin) {
    throw Refusal("more than its Body was encrypted before it was signed");
  }

  Decrypted decrypted;
  KeysByInfo known;
  std::string text;
  text.reserve(envelope.outline.source.size());
  soap::Splice splice(text, envelope.outline.source.view(), 0);
  for (const Element part : parts) {
    splice.remove(part.outer());
    const std::size_t begin = text.size();
    text += plaintext_of(is_data(part) ? part : part.first_child(), exchange.protection(), keys,
                         layout, known);
    decrypted.plaintexts.push_back({begin, text.size()});
  }
  splice.copy_to(envelope.outline.source.size());
  const bool is_signed = !exchange.protection().encrypt_before_signing;
  if (is_signed) check_room_for_tree(text);
  try {
    decrypted.envelope = scanned(Bytes(std::move(text)), limits,
                                 is_signed ? soap::Scan::for_signatures : soap::Scan::for_security);
  } catch (const Refusal&) {
    // The parser's words would quote the plaintext.
    throw Refusal(
        "once decrypted it is no sound envelope within the limits; it may have been changed");
  }
  return decrypted;
}

}  // namespace rmproxy::wss
