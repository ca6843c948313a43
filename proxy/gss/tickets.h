// One user's Kerberos tickets for one service, in a cache of their own in memory.
//
// Threads: one at a time, and never a loop's, since it waits for the KDC.
#pragma once

#include <krb5.h>

#include <chrono>
#include <string>

#include "base/result.h"
#include "proxy/gss/identity.h"

namespace rmproxy::gss {

class Tickets {
 public:
  Tickets() = default;
  Tickets(const Tickets&) = delete;
  Tickets& operator=(const Tickets&) = delete;
  ~Tickets();

  // Call once.
  Result<std::monostate, Refusal> obtain(const Identity& identity, const std::string& host);

  const std::string& cache_name() const { return cache_name_; }
  const std::string& service_name() const { return service_name_; }
  // When most of their lifetime has passed.
  std::chrono::system_clock::time_point due() const { return due_; }

 private:
  krb5_error_code log_in(const Identity& identity);
  krb5_error_code name_service(const Identity& identity, const std::string& host);
  krb5_error_code get_service_ticket();
  Refusal refusal(krb5_error_code code, const Identity& identity) const;

  krb5_context context_ = nullptr;
  krb5_ccache cache_ = nullptr;
  krb5_principal user_ = nullptr;
  krb5_principal service_ = nullptr;
  std::string cache_name_;
  std::string service_name_;
  std::chrono::system_clock::time_point due_;
};

}  // namespace rmproxy::gss
