// A seal is a random salt, the contents under AES-256-GCM, and the tag. Each has a key of its own,
// an HMAC of the salt and the occasion. The contents are counted strings, and then the body.
#include "proxy/cluster/seal.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include <array>
#include <cstdlib>
#include <memory>

#include "base/text.h"

namespace rmproxy::cluster {
namespace {

constexpr std::size_t salt_size = 16;
constexpr std::size_t tag_size = 16;

using Cipher = std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)>;

const unsigned char* raw(const char* bytes) {
  return reinterpret_cast<const unsigned char*>(bytes);
}
unsigned char* raw(char* bytes) { return reinterpret_cast<unsigned char*>(bytes); }

// These fail only without memory or randomness, and going on unsealed would be worse.
void insist(bool succeeded) {
  if (!succeeded) std::abort();
}

Cipher cipher_for(const SealKey& key, std::string_view salt, bool sealing) {
  const std::string input = std::string(salt).append(key.occasion);
  std::array<unsigned char, 32> own_key{};
  const std::array<unsigned char, 12> nonce{};
  Cipher cipher(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
  insist(cipher &&
         HMAC(EVP_sha256(), key.secret.data(), static_cast<int>(key.secret.size()),
              raw(input.data()), input.size(), own_key.data(), nullptr) != nullptr &&
         EVP_CipherInit(cipher.get(), EVP_aes_256_gcm(), own_key.data(), nonce.data(),
                        sealing ? 1 : 0) == 1);
  return cipher;
}

// Writes as many bytes to `out`.
char* pass_through(const Cipher& cipher, std::string_view in, char* out) {
  int written = 0;
  insist(in.empty() || EVP_CipherUpdate(cipher.get(), raw(out), &written, raw(in.data()),
                                        static_cast<int>(in.size())) == 1);
  return out + written;
}

Bytes encrypt(const SealKey& key, std::vector<std::string_view> fields,
              const http::Headers& headers, const Chunks& body) {
  for (const auto& [name, value] : headers) fields.insert(fields.end(), {name, value});
  std::string head = std::to_string(fields.size()) + ':';
  for (const std::string_view field : fields) {
    head.append(std::to_string(field.size())).append(":").append(field);
  }
  std::size_t size = salt_size + head.size() + tag_size;
  for (const Bytes& chunk : body) size += chunk.size();

  std::string sealed(size, '\0');
  insist(RAND_bytes(raw(sealed.data()), salt_size) == 1);
  const Cipher cipher = cipher_for(key, {sealed.data(), salt_size}, true);
  char* out = pass_through(cipher, head, &sealed[salt_size]);
  for (const Bytes& chunk : body) out = pass_through(cipher, chunk.view(), out);
  int none = 0;
  insist(EVP_CipherFinal_ex(cipher.get(), raw(out), &none) == 1 &&
         EVP_CIPHER_CTX_ctrl(cipher.get(), EVP_CTRL_AEAD_GET_TAG, tag_size, out) == 1);
  return Bytes(std::move(sealed));
}

struct Contents {
  std::vector<std::string> fields;
  http::Headers headers;
  Bytes body;
};

std::optional<Contents> parse(const Bytes& plain, std::size_t field_count) {
  std::string_view rest = plain.view();
  const auto next_count = [&rest]() -> std::optional<std::size_t> {
    const std::size_t colon = rest.find(':');
    if (colon == std::string_view::npos) return std::nullopt;
    const auto count = parse_integer<std::size_t>(rest.substr(0, colon));
    rest.remove_prefix(colon + 1);
    return count <= rest.size() ? count : std::nullopt;
  };
  const std::size_t count = next_count().value_or(0);
  if (count < field_count) return std::nullopt;
  Contents contents;
  for (std::size_t index = 0; index < count; ++index) {
    const std::optional<std::size_t> size = next_count();
    if (!size) return std::nullopt;
    std::string text(rest.substr(0, *size));
    rest.remove_prefix(*size);
    if (index < field_count) {
      contents.fields.push_back(std::move(text));
    } else if ((index - field_count) % 2 == 0) {
      contents.headers.push_back({std::move(text)});
    } else {
      contents.headers.back().value = std::move(text);
    }
  }
  contents.body = plain.slice(plain.size() - rest.size());
  return contents;
}

std::optional<Contents> decrypt(const SealKey& key, std::string_view sealed,
                                std::size_t field_count) {
  if (key.secret.empty() || sealed.size() < salt_size + tag_size) return std::nullopt;
  std::string tag(sealed.substr(sealed.size() - tag_size));
  std::string plain(sealed.size() - salt_size - tag_size, '\0');
  const Cipher cipher = cipher_for(key, sealed.substr(0, salt_size), false);
  char* end = pass_through(cipher, sealed.substr(salt_size, plain.size()), plain.data());
  int none = 0;
  if (EVP_CIPHER_CTX_ctrl(cipher.get(), EVP_CTRL_AEAD_SET_TAG, tag_size, tag.data()) != 1 ||
      EVP_CipherFinal_ex(cipher.get(), raw(end), &none) != 1) {
    return std::nullopt;
  }
  return parse(Bytes(std::move(plain)), field_count);
}

}  // namespace

Bytes seal(const SealKey& key, const http::ReceivedRequest& request) {
  return encrypt(key,
                 {request.method, request.target, request.peer_address, request.tls ? "tls" : "",
                  request.client_certificate},
                 request.headers, {request.body});
}

std::optional<http::ReceivedRequest> unseal_request(const SealKey& key, std::string_view sealed) {
  std::optional<Contents> contents = decrypt(key, sealed, 5);
  if (!contents) return std::nullopt;
  return http::ReceivedRequest{.method = std::move(contents->fields[0]),
                               .target = std::move(contents->fields[1]),
                               .headers = std::move(contents->headers),
                               .body = std::move(contents->body),
                               .peer_address = std::move(contents->fields[2]),
                               .tls = !contents->fields[3].empty(),
                               .client_certificate = std::move(contents->fields[4])};
}

Bytes seal(const SealKey& key, const http::Response& response) {
  return encrypt(key, {std::to_string(response.status)}, response.headers, response.body);
}

std::optional<http::Response> unseal_response(const SealKey& key, std::string_view sealed) {
  std::optional<Contents> contents = decrypt(key, sealed, 1);
  const auto status = contents ? parse_integer<int>(contents->fields[0]) : std::nullopt;
  if (!status) return std::nullopt;
  http::Response response{*status, std::move(contents->headers)};
  if (!contents->body.empty()) response.body.push_back(std::move(contents->body));
  return response;
}

}  // namespace rmproxy::cluster
