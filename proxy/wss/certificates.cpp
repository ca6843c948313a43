#include "proxy/wss/certificates.h"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <openssl/provider.h>
#include <openssl/x509v3.h>

#include <mutex>
#include <unordered_map>

#include "base/digests.h"
#include "proxy/security/credentials.h"
#include "proxy/wss/openssl.h"

namespace rmproxy::wss {
namespace {

constexpr int least_key_bits = 1024;  // As the algorithm suites have it.
constexpr int most_key_bits = 8192;

auto reader_of(std::string_view bytes) {
  return owned(BIO_new_mem_buf(bytes.data(), static_cast<int>(bytes.size())), BIO_free);
}

std::string text_of(const X509_NAME* name) {
  const auto out = owned(BIO_new(BIO_s_mem()), BIO_free);
  X509_NAME_print_ex(out.get(), name, 0, XN_FLAG_RFC2253);
  char* text = nullptr;
  const long size = BIO_get_mem_data(out.get(), &text);
  return {text, text + size};
}

std::string bytes_of(const ASN1_STRING* string) {
  const unsigned char* bytes = ASN1_STRING_get0_data(string);
  return {bytes, bytes + ASN1_STRING_length(string)};
}

std::string serial_of(const X509* certificate) {
  const auto number =
      owned(ASN1_INTEGER_to_BN(X509_get0_serialNumber(certificate), nullptr), BN_free);
  return owned(BN_bn2dec(number.get()), [](char* text) { OPENSSL_free(text); }).get();
}

Instant instant_of(const ASN1_TIME* time) {
  std::tm parts{};
  ASN1_TIME_to_tm(time, &parts);
  return Instant(std::chrono::seconds(timegm(&parts)));
}

// Without the extension, peers reckon it as RFC 5280 suggests.
std::string subject_key_of(X509* certificate) {
  const ASN1_OCTET_STRING* stated = X509_get0_subject_key_id(certificate);
  return stated != nullptr ? bytes_of(stated)
                           : sha1(bytes_of(X509_get0_pubkey_bitstr(certificate)));
}

// OAEP if there is no `hash`, and else a signature of PKCS #1 version 1.5.
auto rsa_operation(EVP_PKEY* key, int (*begin)(EVP_PKEY_CTX*), const EVP_MD* hash = nullptr) {
  auto context = owned(EVP_PKEY_CTX_new(key, nullptr), EVP_PKEY_CTX_free);
  begin(context.get());
  EVP_PKEY_CTX_set_rsa_padding(context.get(),
                               hash == nullptr ? RSA_PKCS1_OAEP_PADDING : RSA_PKCS1_PADDING);
  if (hash != nullptr) EVP_PKEY_CTX_set_signature_md(context.get(), hash);
  return context;
}

template <typename Step>
std::optional<std::string> result_of(const Step& step, EVP_PKEY_CTX* context, std::string_view in) {
  std::string out(most_key_bits / 8, '\0');
  std::size_t size = out.size();
  const bool is_done = step(context, room_in(out), &size, raw(in), in.size()) == 1;
  ERR_clear_error();
  return is_done ? std::optional(out.substr(0, size)) : std::nullopt;
}

Result<> check_key(const Certificate& certificate) {
  const EVP_PKEY* key = X509_get0_pubkey(certificate->native.get());
  if (key != nullptr && EVP_PKEY_is_a(key, "RSA") == 1 &&
      EVP_PKEY_get_bits(key) >= least_key_bits && EVP_PKEY_get_bits(key) <= most_key_bits) {
    return {};
  }
  return Error{fmt::format(R"(the certificate of "{}" has no RSA key of {} to {} bits)",
                           certificate->subject, least_key_bits, most_key_bits)};
}

bool is_pem(std::string_view file) { return file.find("-----BEGIN ") != std::string_view::npos; }

}  // namespace

Certificate::Certificate(std::shared_ptr<X509> native) {
  X509* certificate = native.get();
  std::string der(static_cast<std::size_t>(i2d_X509(certificate, nullptr)), '\0');
  unsigned char* out = room_in(der);
  i2d_X509(certificate, &out);
  facts_ = std::make_shared<const Facts>(
      Facts{.der = der,
            .thumbprint = sha1(der),
            .subject_key = subject_key_of(certificate),
            .subject = text_of(X509_get_subject_name(certificate)),
            .issuer = text_of(X509_get_issuer_name(certificate)),
            .serial = serial_of(certificate),
            .not_before = instant_of(X509_get0_notBefore(certificate)),
            .not_after = instant_of(X509_get0_notAfter(certificate)),
            .native = std::move(native)});
}

std::optional<Certificate> Certificate::from_der(std::string_view der) {
  const unsigned char* in = raw(der);
  X509* read = d2i_X509(nullptr, &in, static_cast<long>(der.size()));
  ERR_clear_error();
  return read == nullptr ? std::nullopt : std::optional(Certificate({read, X509_free}));
}

Result<std::vector<Certificate>> Certificate::read_all(std::string_view file) {
  std::vector<Certificate> all;
  if (auto one = from_der(file)) all.push_back(std::move(*one));
  const auto in = reader_of(file);
  while (X509* read = PEM_read_bio_X509_AUX(in.get(), nullptr, nullptr, nullptr)) {
    all.push_back(Certificate({read, X509_free}));
  }
  ERR_clear_error();
  if (all.empty()) return Error{"it holds no certificate in PEM or DER"};
  return all;
}

Result<> Certificate::check_usable(Instant now) const {
  if (now >= facts_->not_before && now <= facts_->not_after) return check_key(*this);
  return Error{fmt::format(R"(the certificate of "{}" is valid only from {} to {})",
                           facts_->subject, security::format_date_time(facts_->not_before),
                           security::format_date_time(facts_->not_after))};
}

bool Certificate::verifies(policy::Hash hash, std::string_view data,
                           std::string_view signature) const {
  const auto context =
      rsa_operation(X509_get0_pubkey(facts_->native.get()), EVP_PKEY_verify_init, method_of(hash));
  const std::string digest = hash_of(hash, data);
  const bool is_good = EVP_PKEY_verify(context.get(), raw(signature), signature.size(), raw(digest),
                                       digest.size()) == 1;
  ERR_clear_error();
  return is_good;
}

std::string Certificate::wrap(std::string_view key) const {
  const auto context = rsa_operation(X509_get0_pubkey(facts_->native.get()), EVP_PKEY_encrypt_init);
  return result_of(EVP_PKEY_encrypt, context.get(), key).value_or("");
}

Result<Identity> Identity::read(std::string_view certificate, std::string_view key,
                                const std::string& password) {
  std::vector<Certificate> shown;
  EVP_PKEY* found = nullptr;
  if (const auto bundle = owned(d2i_PKCS12_bio(reader_of(certificate).get(), nullptr), PKCS12_free);
      bundle) {
    // Windows exports with ciphers that OpenSSL has set aside.
    const auto legacy = owned(OSSL_PROVIDER_try_load(nullptr, "legacy", 1), OSSL_PROVIDER_unload);
    X509* own = nullptr;
    PKCS12_parse(bundle.get(), password.c_str(), &found, &own, nullptr);
    if (own != nullptr) shown.push_back(Certificate({own, X509_free}));
  } else {
    auto all = Certificate::read_all(certificate);
    if (!all) return Error{"the certificate is in none of PEM, DER and PKCS #12"};
    shown = std::move(*all);
    const auto in = reader_of(key.empty() ? certificate : key);
    std::string passphrase = password;
    found = key.empty() || is_pem(key)
                ? PEM_read_bio_PrivateKey(in.get(), nullptr, nullptr, passphrase.data())
                : d2i_PrivateKey_bio(in.get(), nullptr);
  }
  const std::shared_ptr<EVP_PKEY> own_key(found, EVP_PKEY_free);
  std::erase_if(shown, [&](const Certificate& each) {
    return !own_key || X509_check_private_key(each->native.get(), own_key.get()) != 1;
  });
  ERR_clear_error();
  if (!own_key)
    return Error{"no private key can be read; give one, and its password if it has one"};
  if (shown.empty()) return Error{"the private key does not belong to the certificate"};
  if (const Result<> fit = check_key(shown.front()); !fit) return fit.error();
  return Identity(shown.front(), own_key);
}

std::string Identity::sign(policy::Hash hash, std::string_view data) const {
  const auto context = rsa_operation(key_.get(), EVP_PKEY_sign_init, method_of(hash));
  return result_of(EVP_PKEY_sign, context.get(), hash_of(hash, data)).value_or("");
}

std::optional<std::string> Identity::unwrap(std::string_view wrapped) const {
  return result_of(EVP_PKEY_decrypt, rsa_operation(key_.get(), EVP_PKEY_decrypt_init).get(),
                   wrapped);
}

struct Authorities::State {
  std::unique_ptr<X509_STORE, void (*)(X509_STORE*)> store{X509_STORE_new(), X509_STORE_free};
  std::mutex mutex;
  std::unordered_map<std::string, Certificate> vouched;
  Instant vouched_at{};
};

Authorities::Authorities(std::vector<Certificate> certificates)
    : certificates_(std::move(certificates)), state_(std::make_shared<State>()) {
  for (const Certificate& each : certificates_)
    X509_STORE_add_cert(state_->store.get(), each->native.get());
  X509_STORE_set_flags(state_->store.get(), X509_V_FLAG_PARTIAL_CHAIN);
}

Result<Certificate> Authorities::vouch_for(const std::string& der, Instant now) const {
  std::unique_lock lock(state_->mutex);
  if (std::chrono::abs(now - state_->vouched_at) > std::chrono::minutes(1)) {
    state_->vouched.clear();
    state_->vouched_at = now;
  }
  if (const auto known = state_->vouched.find(der); known != state_->vouched.end())
    return known->second;
  lock.unlock();
  const std::optional<Certificate> certificate = Certificate::from_der(der);
  if (!certificate) return Error{"it has no certificate"};
  if (const Result<> trusted = check(*certificate, now); !trusted) return trusted.error();
  lock.lock();
  state_->vouched.emplace((*certificate)->der, *certificate);
  return *certificate;
}

Result<> Authorities::check(const Certificate& certificate, Instant now) const {
  if (Result<> usable = certificate.check_usable(now); !usable) return usable;
  if (std::ranges::find(certificates_, certificate) != certificates_.end()) return {};
  const auto chain = owned(X509_STORE_CTX_new(), X509_STORE_CTX_free);
  X509_STORE_CTX_init(chain.get(), state_->store.get(), certificate->native.get(), nullptr);
  X509_STORE_CTX_set_time(chain.get(), 0, std::chrono::system_clock::to_time_t(now));
  const bool is_trusted = X509_verify_cert(chain.get()) == 1;
  ERR_clear_error();
  if (is_trusted) return {};
  return Error{fmt::format(R"(the certificate of "{}", issued by "{}", is not trusted by ca: {})",
                           certificate->subject, certificate->issuer,
                           X509_verify_cert_error_string(X509_STORE_CTX_get_error(chain.get())))};
}

}  // namespace rmproxy::wss
