// Keys and certificates made afresh, in a folder that goes with them.
#pragma once

#include <openssl/x509.h>

#include <filesystem>
#include <memory>
#include <string>

namespace rmproxy::net::test {

class Authority {
 public:
  struct Identity {
    std::string certificate_file;
    std::string key_file;
  };

  explicit Authority(const std::string& name);
  ~Authority();

  std::string file() const { return folder_ / "ca.pem"; }
  // `hosts` is a subjectAltName, such as "DNS:localhost,IP:127.0.0.1".
  Identity issue(const std::string& name, const std::string& hosts, int days_left = 1) const;

 private:
  std::filesystem::path folder_;
  std::shared_ptr<EVP_PKEY> key_;
  std::shared_ptr<X509> certificate_;
};

}  // namespace rmproxy::net::test
