#include "tests/proxy/net/certificates.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

namespace rmproxy::net::test {
namespace {

constexpr long seconds_per_day = 24L * 60 * 60;

std::shared_ptr<EVP_PKEY> new_key() { return {EVP_EC_gen("P-256"), EVP_PKEY_free}; }

std::shared_ptr<X509> unsigned_certificate(const std::string& name, EVP_PKEY* key, int days_left,
                                           int extension_id, const std::string& extension_value) {
  std::shared_ptr<X509> certificate(X509_new(), X509_free);
  X509* raw = certificate.get();
  X509_set_version(raw, X509_VERSION_3);
  X509_gmtime_adj(X509_getm_notBefore(raw), -7 * seconds_per_day);
  X509_gmtime_adj(X509_getm_notAfter(raw), days_left * seconds_per_day);
  X509_set_pubkey(raw, key);
  for (const auto& [field, value] : {std::pair{"O", "Tests"}, std::pair{"CN", name.c_str()}}) {
    X509_NAME_add_entry_by_txt(X509_get_subject_name(raw), field, MBSTRING_UTF8,
                               reinterpret_cast<const unsigned char*>(value), -1, -1, 0);
  }
  X509_EXTENSION* extension =
      X509V3_EXT_conf_nid(nullptr, nullptr, extension_id, extension_value.c_str());
  X509_add_ext(raw, extension, -1);
  X509_EXTENSION_free(extension);
  return certificate;
}

std::shared_ptr<BIO> create(const std::string& file) {
  return {BIO_new_file(file.c_str(), "w"), BIO_free};
}

void sign_and_save(X509* certificate, const X509* issuer, EVP_PKEY* key, const std::string& file) {
  X509_set_issuer_name(certificate, X509_get_subject_name(issuer));
  X509_sign(certificate, key, EVP_sha256());
  PEM_write_bio_X509(create(file).get(), certificate);
}

}  // namespace

Authority::Authority(const std::string& name)
    : key_(new_key()),
      certificate_(unsigned_certificate(name, key_.get(), 1, NID_basic_constraints, "CA:TRUE")) {
  std::string pattern = std::filesystem::temp_directory_path() / "rmproxy-tls-XXXXXX";
  folder_ = ::mkdtemp(pattern.data());
  sign_and_save(certificate_.get(), certificate_.get(), key_.get(), file());
}

Authority::~Authority() { std::filesystem::remove_all(folder_); }

Authority::Identity Authority::issue(const std::string& name, const std::string& hosts,
                                     int days_left) const {
  Identity identity{folder_ / (name + ".pem"), folder_ / (name + ".key")};
  const auto key = new_key();
  const auto certificate =
      unsigned_certificate(name, key.get(), days_left, NID_subject_alt_name, hosts);
  sign_and_save(certificate.get(), certificate_.get(), key_.get(), identity.certificate_file);
  PEM_write_bio_PrivateKey(create(identity.key_file).get(), key.get(), nullptr, nullptr, 0, nullptr,
                           nullptr);
  return identity;
}

}  // namespace rmproxy::net::test
