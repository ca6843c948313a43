#include "proxy/admin/access.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <boost/url/encode.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "base/digests.h"
#include "base/log.h"
#include "proxy/security/addresses.h"
#include "proxy/soap/escape.h"

namespace rmproxy::admin {
namespace {

Error token_error(std::string_view action, const std::filesystem::path& file) {
  return {fmt::format("cannot {} the admin token {}: {}", action, file.string(),
                      std::generic_category().message(errno))};
}

// It appears whole or not at all.
Result<> make_token_file(const std::filesystem::path& file) {
  const std::string line = to_hex(random_bytes(24)) + '\n';
  std::string draft = file.string() + ".XXXXXX";
  const FileDescriptor out(::mkostemp(draft.data(), O_CLOEXEC));
  if (!out || ::write(out.get(), line.data(), line.size()) != std::ssize(line) ||
      ::fsync(out.get()) != 0 || ::rename(draft.c_str(), file.c_str()) != 0) {
    Error error = token_error("create", file);
    ::unlink(draft.c_str());
    return error;
  }
  return {};
}

void keep_private(const std::filesystem::path& file) {
  struct stat status {};
  if (::stat(file.c_str(), &status) != 0 || (status.st_mode & (S_IRWXG | S_IRWXO)) == 0) return;
  const bool mended = ::chmod(file.c_str(), S_IRUSR | S_IWUSR) == 0;
  log::warning({}, "the admin token {} was open to other users{}", file.string(),
               mended ? "; it no longer is" : ", and still is; give it mode 600");
}

}  // namespace

Result<std::string> read_token(const std::filesystem::path& file) {
  std::ifstream in(file);
  if (!in) return token_error("read", file);
  std::string line;
  std::getline(in, line);
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (line.starts_with(byte_order_mark)) line.erase(0, byte_order_mark.size());
  const std::string_view token = trim(line);
  if (token.empty() || !std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; })) {
    return Error{fmt::format(
        "the admin token {} must be one word of ASCII; delete the file to have a new one made",
        file.string())};
  }
  return std::string(token);
}

std::string read_only_token(std::string_view token) {
  return "ro-" + digest_of(fmt::format("read-only {}", token));
}

std::string named_token(std::string_view token, std::string_view name) {
  return fmt::format("{}.{}", name, digest_of(fmt::format("operator {} {}", name, token)));
}

std::string percent_encoded(std::string_view text) {
  return boost::urls::encode(text, boost::urls::unreserved_chars);
}

std::string login_link(const std::string& url, std::string_view token) {
  return url + "/?token=" + percent_encoded(token);
}

Result<Access> Access::load(const Options& options) {
  const std::filesystem::path& file = options.admin_token_file;
  if (::access(file.c_str(), F_OK) != 0 && errno == ENOENT) {
    if (Result<> made = make_token_file(file); !made) return made.error();
  }
  keep_private(file);
  Result<std::string> token = read_token(file);
  if (!token) return token.error();

  Access access;
  access.token_ = std::move(*token);
  access.read_only_token_ = read_only_token(access.token_);
  access.operators_ = options.operators;
  access.names_ = options.admin_hosts;
  access.names_.emplace_back("localhost");
  access.names_.push_back(options.admin_listen.substr(0, options.admin_listen.rfind(':')));
  return access;
}

Role Access::role_of(std::string_view token) const {
  if (!operator_of(token).empty()) return Role::administrator;
  return is_same_secret(token, read_only_token_) ? Role::reader : Role::nobody;
}

std::string Access::operator_of(std::string_view token) const {
  if (is_same_secret(token, token_)) return std::string(main_operator);
  const std::string_view name = token.substr(0, token.rfind('.'));
  const bool is_genuine = is_same_secret(token, named_token(token_, name));
  return std::string(is_genuine && std::ranges::count(operators_, name) != 0 ? name : "");
}

bool Access::is_named(std::string_view host) const {
  return std::ranges::any_of(
      names_, [&](const std::string& name) { return equal_ignoring_case(name, host); });
}

Result<> Access::check_site(const http::Headers& headers) const {
  const std::string_view authority = http::find(headers, "Host");
  const Result<Url> asked = Url::parse(fmt::format("http://{}", authority));
  if (!asked || !(security::IpAddress::parse(asked->host) || is_named(asked->host))) {
    return Error{fmt::format("{} is not known as a name of this proxy; add it to [admin] hosts",
                             soap::excerpt(asked ? asked->host : authority))};
  }
  const std::string_view origin = http::find(headers, "Origin");
  const std::string_view site = http::find(headers, "Sec-Fetch-Site");
  const Result<Url> from = Url::parse(origin);
  const bool is_same_origin = origin.empty() || site == "same-origin" ||
                              (from && equal_ignoring_case(from->authority, authority));
  const bool follows_link = http::find(headers, "Sec-Fetch-Mode") == "navigate";
  if (!is_same_origin || (site.ends_with("-site") && !follows_link)) {
    return Error{"requests from other sites' pages are refused"};
  }
  return {};
}

}  // namespace rmproxy::admin
