// Who may use the admin listener.
//
// Promise: no cookie is set, so a browser never sends the token unasked: not on another site's
//          behalf, and not to another port of this host, where callers' cookies are passed on.
#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/http.h"
#include "base/result.h"
#include "proxy/options/options.h"

namespace rmproxy::admin {

// Ends the handling of a call with this status.
struct Refusal : std::runtime_error {
  Refusal(int status, const std::string& cause) : std::runtime_error(cause), status(status) {}
  int status;
};

enum class Role { nobody, reader, administrator };

Result<std::string> read_token(const std::filesystem::path& file);
// It follows from the full token, which it does not give away, so the two change together.
std::string read_only_token(std::string_view token);
// Likewise. It may act for as long as [admin] operators has the name.
std::string named_token(std::string_view token, std::string_view name);

// Holds the admin listener's address while a proxy runs, so that commands find it.
inline std::filesystem::path address_file(const std::filesystem::path& store) {
  return store / "admin.url";
}

std::string percent_encoded(std::string_view text);
std::string login_link(const std::string& url, std::string_view token);

class Access {
 public:
  // Makes the token file if it is absent.
  static Result<Access> load(const Options& options);

  const std::string& token() const { return token_; }
  Role role_of(std::string_view token) const;
  std::string operator_of(std::string_view token) const;  // Empty unless it may act.
  // Refuses a request made by another site's page, or through a name that is not known to be ours.
  Result<> check_site(const http::Headers& headers) const;

 private:
  bool is_named(std::string_view host) const;

  std::string token_;
  std::string read_only_token_;
  std::vector<std::string> operators_;
  std::vector<std::string> names_;
};

}  // namespace rmproxy::admin
