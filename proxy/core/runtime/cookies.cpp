#include "proxy/core/runtime/cookies.h"

#include <algorithm>
#include <vector>

#include "base/text.h"
#include "proxy/core/runtime/passed_headers.h"
#include "proxy/secrets/redaction.h"

namespace rmproxy::core {
namespace {

constexpr std::size_t max_jar_size = 16 << 10;
constexpr std::size_t max_copies = 16;

using Pairs = std::vector<std::string_view>;

Pairs pairs_in(std::string_view text) {
  Pairs pairs;
  for_each_piece(text, ';', [&](std::string_view piece) {
    if (!trim(piece).empty()) pairs.push_back(trim(piece));
  });
  return pairs;
}

std::string joined(const Pairs& pairs) {
  std::string text;
  for (const std::string_view pair : pairs) append(text, text.empty() ? "" : "; ", pair);
  return text;
}

std::string_view name_in(std::string_view pair) { return trim(pair.substr(0, pair.find('='))); }

std::string_view value_in(std::string_view pair) {
  return trim(pair.substr(std::min(pair.find('='), pair.size() - 1) + 1));
}

bool has_cookie(const Pairs& pairs, std::string_view name) {
  return std::ranges::find(pairs, name, name_in) != pairs.end();
}

// Frameworks run their words together, as in JSESSIONID, PHPSESSID and .ASPXAUTH.
bool has_part(std::string_view name, std::initializer_list<std::string_view> parts) {
  std::string lower = std::string(name) + '$';
  std::ranges::transform(lower, lower.begin(), to_lower);
  return std::ranges::any_of(
      parts, [&](std::string_view part) { return lower.find(part) != std::string::npos; });
}

bool is_named_like_a_login(std::string_view name) {
  return secrets::is_named_like_a_secret(name) ||
         has_part(name, {"sid$", "sess", "auth", "token", "login", "user", "sso", "jwt"});
}

bool is_named_like_a_balancers(std::string_view name) {
  return has_part(name, {"serverid", "route", "sticky", "affinity", "awsalb", "awselb", "gclb",
                         "bigipserver", "ingresscookie", "node", "backend", "srv", "__cflb"});
}

template <typename Wanted>
bool update(std::string& jar, SetCookies set, const Wanted& is_wanted) {
  if (set.empty()) return false;
  Pairs kept = pairs_in(jar);
  for (const std::string& cookie : set) {
    const Pairs parts = pairs_in(cookie);
    if (parts.empty() || !is_wanted(name_in(parts.front()))) continue;
    std::erase_if(kept,
                  [&](std::string_view pair) { return name_in(pair) == name_in(parts.front()); });
    const bool is_deleted = value_in(parts.front()).empty() ||
                            std::any_of(parts.begin() + 1, parts.end(), [](auto part) {
                              return equal_ignoring_case(part, "Max-Age=0");
                            });
    if (!is_deleted) kept.push_back(parts.front());
  }
  std::string updated = joined(kept);
  if (updated == jar || updated.size() > max_jar_size) return false;
  jar = std::move(updated);
  return true;
}

// As RFC 6265 has it.
bool path_covers(std::string_view cookie_path, std::string_view path) {
  return path.starts_with(cookie_path) &&
         (path.size() == cookie_path.size() || cookie_path.ends_with('/') ||
          path[cookie_path.size()] == '/');
}

std::string_view default_path(std::string_view path) {
  return path.substr(0, std::max<std::size_t>(1, path.rfind('/')));
}

class CookieFitter {
 public:
  CookieFitter(const Settings& settings, const EndpointSettings& sender,
               const EndpointSettings& entrance)
      : settings_(settings), sender_(sender), entrance_(entrance) {
    if (const Result<Url> url = Url::parse(settings.public_url)) {
      is_secure_ = url->tls;
      if (url->path() != "/") prefix_ = url->path();
    }
  }

  void fit(std::string_view cookie, std::string& out) const {
    Pairs parts = pairs_in(cookie);
    if (parts.empty()) return;
    std::string_view path;
    const auto is_dropped = [&](std::string_view part) {
      const bool is_path = equal_ignoring_case(name_in(part), "Path");
      if (is_path && value_in(part).starts_with('/')) path = value_in(part);
      return is_path || equal_ignoring_case(name_in(part), "Domain") ||
             (!is_secure_ && equal_ignoring_case(part, "Secure"));
    };
    parts.erase(std::remove_if(parts.begin() + 1, parts.end(), is_dropped), parts.end());
    const std::string rest = joined(parts);
    for (const std::string& ours : paths_for(path)) {
      append_header(out, "Set-Cookie", ours.empty() ? rest : rest + "; Path=" + ours);
    }
  }

 private:
  // `path` may be empty, and stays as it is where that has the right effect.
  std::vector<std::string> paths_for(std::string_view path) const {
    const Url& target = *sender_.target;
    const std::string own = prefix_ + entrance_.path;
    const std::string_view there = path.empty() ? default_path(target.path()) : path;
    const std::string_view here = path.empty() ? default_path(own) : path;
    std::vector<std::string> paths;
    if (path_covers(there, target.path())) paths.push_back(own);
    bool fits = path_covers(here, own) == !paths.empty();
    for (const auto& other : settings_.endpoints) {
      if (other->path.empty() || other->path == entrance_.path) continue;
      const bool is_meant = other->target && other->target->host == target.host &&
                            other->target->port == target.port &&
                            path_covers(there, other->target->path());
      std::string theirs = prefix_ + other->path;
      fits = fits && is_meant == path_covers(here, theirs);
      if (is_meant && paths.size() < max_copies) paths.push_back(std::move(theirs));
    }
    return fits ? std::vector{std::string(path)} : paths;
  }

  const Settings& settings_;
  const EndpointSettings& sender_;
  const EndpointSettings& entrance_;
  bool is_secure_ = false;
  std::string prefix_;
};

}  // namespace

bool keep_own_cookies(std::string& jar, SetCookies set, std::string_view borrowed,
                      Clients clients) {
  return update(jar, set, [&](std::string_view name) {
    if (is_named_like_a_balancers(name)) return true;
    if (has_cookie(pairs_in(borrowed), name)) return false;
    return clients == Clients::one || (clients == Clients::several && !is_named_like_a_login(name));
  });
}

bool keep_cookies_for_client(std::string& jar, SetCookies set, bool told) {
  return update(jar, set,
                [&](std::string_view name) { return !told || has_cookie(pairs_in(jar), name); });
}

std::string with_cookies(std::string_view own, std::string_view jar) {
  if (own.empty() || jar.empty()) return std::string(own.empty() ? jar : own);
  Pairs all = pairs_in(own);
  for (const std::string_view pair : pairs_in(jar)) {
    const auto same = std::ranges::find(all, name_in(pair), name_in);
    if (same == all.end()) {
      all.push_back(pair);
    } else if (is_named_like_a_balancers(name_in(pair))) {
      *same = pair;  // Only that node knows the sequence.
    }
  }
  return joined(all);
}

void pass_cookies_on(std::string& headers, SetCookies set, const Settings& settings,
                     const EndpointSettings& sender, const EndpointSettings& entrance) {
  if (set.empty() || !sender.target) return;
  const CookieFitter fitter(settings, sender, entrance);
  for (const std::string& cookie : set) fitter.fit(cookie, headers);
}

}  // namespace rmproxy::core
