#include "proxy/security/signing_keys.h"

#include <cjose/cjose.h>
#include <openssl/err.h>

#include <algorithm>
#include <array>
#include <boost/json/serialize.hpp>

#include "proxy/security/json_fields.h"

namespace rmproxy::security {
namespace {

constexpr auto asymmetric_algorithms = std::to_array<std::string_view>(
    {"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512"});
constexpr std::size_t least_rsa_bits = 2048;

struct Release {
  void operator()(cjose_jwk_t* key) const { cjose_jwk_release(key); }
  void operator()(cjose_jws_t* token) const { cjose_jws_release(token); }
  void operator()(char* text) const { cjose_get_dealloc()(text); }
};

std::string parameter_of(cjose_jws_t& token, const char* name) {
  const char* value = cjose_header_get(cjose_jws_get_protected(&token), name, nullptr);
  return value == nullptr ? "" : value;
}

bool demands_extensions(cjose_jws_t& token) {
  const std::unique_ptr<char, Release> critical(
      cjose_header_get_raw(cjose_jws_get_protected(&token), "crit", nullptr));
  return critical != nullptr;
}

}  // namespace

struct SigningKeys::Key {
  std::string id;
  std::string algorithm;  // Empty: any of its type.
  std::unique_ptr<cjose_jwk_t, Release> key;
};

SigningKeys SigningKeys::in(std::string_view key_set) {
  SigningKeys found;
  boost::json::object document = object_in(key_set);
  const boost::json::array* listed = document["keys"].if_array();
  if (listed == nullptr) return found;
  for (const boost::json::value& each : *listed) {
    if (!each.is_object()) continue;
    const boost::json::object& fields = each.get_object();
    const std::string type = text_at(fields, "kty");
    const std::string use = text_at(fields, "use");
    if ((type != "RSA" && type != "EC") || (!use.empty() && use != "sig")) continue;
    const std::string text = boost::json::serialize(each);
    std::unique_ptr<cjose_jwk_t, Release> key(cjose_jwk_import(text.data(), text.size(), nullptr));
    if (!key || (type == "RSA" && cjose_jwk_get_keysize(key.get(), nullptr) < least_rsa_bits))
      continue;
    found.keys_.push_back(std::make_shared<const Key>(
        Key{text_at(fields, "kid"), text_at(fields, "alg"), std::move(key)}));
  }
  ERR_clear_error();
  return found;
}

Result<std::string, SigningKeys::Flaw> SigningKeys::verified_payload(std::string_view token) const {
  const std::unique_ptr<cjose_jws_t, Release> parsed(
      cjose_jws_import(token.data(), token.size(), nullptr));
  if (!parsed || demands_extensions(*parsed)) return Flaw::malformed;
  const std::string algorithm = parameter_of(*parsed, "alg");
  if (std::ranges::count(asymmetric_algorithms, algorithm) == 0) return Flaw::algorithm;

  const std::string id = parameter_of(*parsed, "kid");
  Flaw flaw = Flaw::unknown_key;
  for (const auto& key : keys_) {
    if (!id.empty() && key->id != id) continue;
    if (!id.empty()) flaw = Flaw::signature;
    if (!key->algorithm.empty() && key->algorithm != algorithm) continue;
    std::uint8_t* payload = nullptr;
    std::size_t size = 0;
    if (cjose_jws_verify(parsed.get(), key->key.get(), nullptr) &&
        cjose_jws_get_plaintext(parsed.get(), &payload, &size, nullptr)) {
      return std::string(payload, payload + size);
    }
    ERR_clear_error();  // TLS on this thread would take it for its own.
  }
  return flaw;
}

}  // namespace rmproxy::security
