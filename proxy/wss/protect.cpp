#include "proxy/wss/protect.h"

#include <set>

#include "base/digests.h"
#include "proxy/soap/escape.h"
#include "proxy/wss/canonical.h"
#include "proxy/wss/ciphers.h"
#include "proxy/wss/layout.h"
#include "proxy/wss/markup.h"
#include "proxy/wss/names.h"
#include "proxy/wss/own_keys.h"
#include "proxy/wss/refusal.h"
#include "proxy/wss/token.h"

namespace rmproxy::wss {
namespace {

using markup::Digested;
using soap::Element;

constexpr soap::Limits unlimited{soap::no_limit, soap::no_limit, soap::no_limit};

struct Part {
  std::string text;
  std::string id;  // Set if it is signed or endorsed.
  bool is_endorsed = false;
  bool is_secret = false;
  std::string referent;  // Set if it is signed through the STR transform.
};

class Protector {
 public:
  Protector(Exchange& exchange, const Bytes& envelope, Instant now)
      : exchange_(exchange),
        protection_(exchange.protection()),
        signs_(!exchange.is_under_tls_alone()),
        now_(now),
        envelope_(scanned(envelope, unlimited)),
        keys_(exchange, now),
        id_prefix_(envelope_.outline.unused_prefix("u")) {}

  void sort(const policy::Coverage& coverage) {
    const Duties duties(exchange_, envelope_, coverage);
    for (const Element block : envelope_.header().children()) {
      if (!is_our_security_header(block, envelope_.version)) add_block(block, duties);
    }
    body_ = {.text = start_tag_of(envelope_.body()), .is_secret = signs_ && duties.encrypts_body()};
    keep_id(id_of(envelope_.body()));
    if (signs_) identify(body_, id_of(envelope_.body()));
    content_ = text_at(envelope_.body().content());
    add_tokens();
  }

  void choose_keys() {
    if (signs_) primary_key_ = keys_.for_primary_signature();
    const bool has_secret = body_.is_secret || std::ranges::any_of(blocks_, &Part::is_secret) ||
                            std::ranges::any_of(tokens_, &Part::is_secret);
    hides_signature_ = signs_ && protection_.encrypt_signature &&
                       (has_secret || exchange_.party->encrypts_all_signatures);
    if (has_secret || hides_signature_) encryption_key_ = keys_.for_encryption();
    endorsing_keys_ = keys_.for_endorsements();
  }

  void sign_and_encrypt() {
    if (protection_.encrypt_before_signing) encrypt_body();
    if (signs_ || !endorsing_keys_.empty()) sign();
    encrypt_body();
    for (Part& block : blocks_) {
      if (block.is_secret) block.text = encrypted_header(block.text);
    }
    for (Part& token : tokens_) {
      const bool confirms = exchange_.role == Role::recipient;
      if (token.is_secret || (confirms && hides_signature_))
        token.text = encrypted(token.text, "Element");
    }
  }

  Bytes finish() {
    const std::string manifest = keys_.manifest(encrypted_ids_);
    // A receiver undoes things in the order that it meets them.
    const bool is_last = protection_.encrypt_before_signing;
    if (exchange_.is_request()) exchange_.request_signatures = signature_values_;
    return assembled(is_last ? keys_.tokens() : keys_.tokens() + manifest,
                     is_last ? signatures_ + manifest : signatures_, content_);
  }

 private:
  std::string_view text_at(soap::Span span) const {
    return envelope_.outline.source.view().substr(span.begin, span.size());
  }

  void identify(Part& part, std::string_view own_id = {}) {
    if (!own_id.empty() && !can_be_id(own_id)) {
      throw Refusal("{} cannot be an Id", soap::excerpt(own_id));
    }
    part.id = own_id.empty() ? keys_.new_id() : own_id;
    if (!own_id.empty()) return;
    part.text.insert(part.text.find_first_of(" \t\r\n/>"),
                     fmt::format(R"( {}:Id="{}")", id_prefix_, part.id));
  }

  // A receiver would refuse the message, and could not say so to its caller.
  void keep_id(std::string_view id) {
    if (!id.empty() && !kept_ids_.insert(id).second) {
      throw Refusal("two of its elements have the Id {}", soap::excerpt(id));
    }
  }

  void add_block(Element block, const Duties& duties) {
    keep_id(id_of(block));
    Part& part = blocks_.emplace_back(Part{
        .text = std::string(text_at(block.outer())),
        .is_endorsed =
            protection_.is_endorsed() && protection_.endorsed.has_header(block.ns(), block.name()),
        .is_secret = signs_ && duties.encrypts(block)});
    const bool is_signed = signs_ && (duties.signs(block) || soap::ns::is_addressing(block.ns()));
    if (is_signed || part.is_endorsed) identify(part, block.attribute(uri::wsu, "Id").value_or(""));
  }

  void add_tokens() {
    if (protection_.timestamp) {
      timestamp_ = {.text = security::write_timestamp(now_), .is_endorsed = !signs_};
      identify(timestamp_);
    }
    if (exchange_.role == Role::initiator && protection_.username != policy::UsernameToken::none) {
      const auto scheme = protection_.username == policy::UsernameToken::digest
                              ? security::Scheme::token_digest
                              : security::Scheme::token_text;
      tokens_.push_back(
          {.text = write_token(scheme, exchange_.party->login, random_bytes(16), now_),
           .is_secret = signs_});
    }
    if (protection_.signature_confirmation && exchange_.role == Role::recipient &&
        !exchange_.is_request()) {
      for (const std::string& value : *exchange_.request_signatures) {
        tokens_.push_back({markup::confirmation(value)});
      }
      if (tokens_.empty()) tokens_.push_back({markup::confirmation({})});
    }
    for (Part& token : tokens_) identify(token);
    if (exchange_.has_supporting_token()) add_supporting(*exchange_.token, *protection_.token);
  }

  // To give an assertion an Id of ours would break its issuer's signature.
  void add_supporting(const Token& token, const policy::TokenUse& use) {
    keep_id(token.id);
    const bool is_signed = signs_ && use.is_signed;
    tokens_.push_back({.text = token.element,
                       .id = is_signed && !token.is_assertion ? token.id : "",
                       .is_secret = signs_ && use.is_encrypted});
    if (!is_signed || !token.is_assertion) return;
    identify(tokens_.emplace_back(Part{.text = token.reference, .referent = dereferenced(token)}));
    const Element around = envelope_.header() ? envelope_.header() : envelope_.root();
    hides_default_namespace_ = !around.resolve("unprefixed").ns.empty();
  }

  // The first two lie before and after our tokens in the Security header.
  Bytes assembled(std::string_view keys, std::string_view signatures,
                  std::string_view content) const {
    const Element header = envelope_.header();
    const Element body = envelope_.body();
    const std::string_view source = envelope_.outline.source.view();
    std::string out;
    out.reserve(content.size() + keys.size() + signatures.size() + (4 << 10));
    const std::size_t root_end = envelope_.root().content().begin - 1;
    append(out, source.substr(0, root_end), " xmlns:", id_prefix_, "=\"", uri::wsu, "\"",
           source.substr(root_end, (header ? header : body).outer().begin - root_end),
           header ? start_tag_of(header)
                  : fmt::format(R"(<s:Header xmlns:s="{}">)", soap::ns::of(envelope_.version)));
    for (const Part& block : blocks_) out += block.text;
    append(out, R"(<o:Security xmlns:o=")", uri::wsse, "\"",
           hides_default_namespace_ ? R"( xmlns="")" : "",
           soap::mandatory_attributes(envelope_.version), ">",
           protection_.timestamp_last ? "" : timestamp_.text, keys);
    for (const Part& token : tokens_) out += token.text;
    append(out, signatures, protection_.timestamp_last ? timestamp_.text : "", "</o:Security>",
           header ? end_tag_of(header) : "</s:Header>", body_.text, content, end_tag_of(body),
           source.substr(body.outer().end));
    return Bytes(std::move(out));
  }

  Digested digest_of(const Part& part, const Canonical& draft, Canonical::Place place) const {
    const policy::Hash hash = protection_.suite.digest;
    if (part.referent.empty()) return {part.id, draft.digest(place, hash)};
    return {part.id, hash == policy::Hash::sha1 ? sha1(part.referent) : sha256(part.referent),
            true};
  }

  void sign() {
    const Canonical draft(assembled({}, {}, signs_ ? content_ : ""));
    std::vector<Digested> all;
    std::vector<Digested> endorsed;
    const auto digest = [&](const Part& part, Canonical::Place place) {
      if (part.id.empty() || !(signs_ || part.is_endorsed)) return;
      all.push_back(digest_of(part, draft, place));
      if (part.is_endorsed) endorsed.push_back(all.back());
    };
    constexpr std::size_t header = 0;
    const std::size_t security = blocks_.size();
    const std::size_t first_token = protection_.timestamp && !protection_.timestamp_last ? 1 : 0;
    digest(timestamp_, {header, security, protection_.timestamp_last ? tokens_.size() : 0});
    digest(body_, {header + 1});
    for (std::size_t i = 0; i < blocks_.size(); ++i) digest(blocks_[i], {header, i});
    for (std::size_t i = 0; i < tokens_.size(); ++i) {
      digest(tokens_[i], {header, security, first_token + i});
    }

    if (signs_) {
      const std::string id = keys_.new_id();
      const std::string primary = signature(id, primary_key_, all);
      signatures_ = hides_signature_ ? encrypted(primary, "Element") : primary;
      if (endorsing_keys_.empty()) return;
      endorsed.insert(
          endorsed.begin(),
          {id, Canonical(Bytes(primary)).digest(Canonical::Place{}, protection_.suite.digest)});
    }
    if (endorsed.empty()) throw Refusal("the policy has no Timestamp for a token to endorse");
    for (const OwnKeys::Key& key : endorsing_keys_) {
      const std::size_t count = key.is_of_context ? 1 : endorsed.size();
      const std::string made =
          signature(keys_.new_id(), key, {endorsed.data(), endorsed.data() + count});
      const bool is_hidden = hides_signature_ && exchange_.party->encrypts_all_signatures;
      signatures_ += is_hidden ? encrypted(made, "Element") : made;
    }
  }

  std::string signature(const std::string& id, const OwnKeys::Key& key,
                        const std::vector<Digested>& parts) {
    const policy::Hash hash = protection_.suite.signature;
    const std::string info = markup::signed_info(protection_.suite, key.bytes.empty(), parts);
    signature_values_.push_back(key.bytes.empty() ? exchange_.party->identity->sign(hash, info)
                                                  : hmac(hash, key.bytes, info));
    return markup::signature(id, info, signature_values_.back(), key.reference);
  }

  std::string encrypted(std::string_view plain, std::string_view type) {
    return markup::encrypted_data(encrypted_ids_.emplace_back(keys_.new_id()), type,
                                  protection_.suite, encryption_key_.reference,
                                  encrypt(protection_.suite, encryption_key_.bytes, plain));
  }

  std::string encrypted_header(std::string_view plain) {
    const std::string data = encrypted(plain, "Element");
    encrypted_ids_.back() = keys_.new_id();
    return fmt::format(
        R"(<k:EncryptedHeader xmlns:k="{}" xmlns:u="{}" u:Id="{}"{}>{}</k:EncryptedHeader>)",
        uri::wsse11, uri::wsu, encrypted_ids_.back(), soap::mandatory_attributes(envelope_.version),
        data);
  }

  void encrypt_body() {
    if (!std::exchange(body_.is_secret, false)) return;
    encrypted_content_ = encrypted(content_, "Content");
    content_ = encrypted_content_;
  }

  Exchange& exchange_;
  const policy::Protection& protection_;
  const bool signs_;
  const Instant now_;
  const soap::Envelope envelope_;
  OwnKeys keys_;
  const std::string id_prefix_;

  std::set<std::string_view> kept_ids_;
  std::vector<Part> blocks_;
  Part timestamp_;
  std::vector<Part> tokens_;
  bool hides_default_namespace_ = false;  // From the STR transform, whose digest it would change.
  Part body_;                             // Its start tag.
  std::string_view content_;
  std::string encrypted_content_;

  OwnKeys::Key primary_key_;
  OwnKeys::Key encryption_key_;
  std::vector<OwnKeys::Key> endorsing_keys_;
  bool hides_signature_ = false;
  std::string signatures_;
  std::vector<std::string> signature_values_;
  std::vector<std::string> encrypted_ids_;
};

}  // namespace

Result<Bytes, Unprotectable> protect(Exchange& exchange, const Bytes& envelope,
                                     const policy::Coverage& coverage, Instant now) {
  bool is_messages_turn = true;
  try {
    Protector protector(exchange, envelope, now);
    protector.sort(coverage);
    is_messages_turn = false;
    protector.choose_keys();
    is_messages_turn = true;
    protector.sign_and_encrypt();
    is_messages_turn = false;
    return protector.finish();
  } catch (const Refusal& refusal) {
    return Unprotectable{refusal.what(), is_messages_turn};
  }
}

}  // namespace rmproxy::wss
