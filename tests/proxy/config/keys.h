// RSA keys and self-signed certificates, as the bytes of their files.
#pragma once

#include <openssl/pem.h>
#include <openssl/pkcs12.h>

#include <memory>
#include <string>

namespace rmproxy::config {

struct KeyFiles {
  std::string certificate;
  std::string key;
  std::string bundle;  // PKCS #12, with the password "changeit".

  explicit KeyFiles(const std::string& name, long seconds_left = 3600) {
    const std::shared_ptr<EVP_PKEY> pair(EVP_RSA_gen(1024), EVP_PKEY_free);
    const std::shared_ptr<X509> made(X509_new(), X509_free);
    X509_NAME* subject = X509_get_subject_name(made.get());
    X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_UTF8,
                               reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0);
    X509_set_issuer_name(made.get(), subject);
    X509_gmtime_adj(X509_getm_notBefore(made.get()), -7200);
    X509_gmtime_adj(X509_getm_notAfter(made.get()), seconds_left);
    X509_set_pubkey(made.get(), pair.get());
    X509_sign(made.get(), pair.get(), EVP_sha256());
    const std::shared_ptr<PKCS12> both(
        PKCS12_create("changeit", "own", pair.get(), made.get(), nullptr, 0, 0, 0, 0, 0),
        PKCS12_free);

    certificate = written([&](BIO* out) { PEM_write_bio_X509(out, made.get()); });
    key = written([&](BIO* out) {
      PEM_write_bio_PrivateKey(out, pair.get(), nullptr, nullptr, 0, nullptr, nullptr);
    });
    bundle = written([&](BIO* out) { i2d_PKCS12_bio(out, both.get()); });
  }

 private:
  template <typename Write>
  static std::string written(const Write& write) {
    const std::shared_ptr<BIO> out(BIO_new(BIO_s_mem()), BIO_free);
    write(out.get());
    char* bytes = nullptr;
    const long size = BIO_get_mem_data(out.get(), &bytes);
    return {bytes, bytes + size};
  }
};

}  // namespace rmproxy::config
