// A description is read wholly from the network or wholly from kept copies, so that an old import
// is not paired with a new WSDL.
#include "proxy/config/fetch.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <map>
#include <optional>
#include <utility>

#include "base/digests.h"
#include "proxy/config/files.h"
#include "proxy/negotiate/challenge.h"
#include "proxy/negotiate/fetcher.h"
#include "proxy/net/client.h"
#include "proxy/net/clock.h"
#include "proxy/security/token_source.h"

namespace rmproxy::config {
namespace {

constexpr Duration fetch_timeout{10'000};

std::filesystem::path kept_copy(const std::filesystem::path& store, const std::string& url) {
  return store / "wsdl" / (to_hex(sha256(url)) + ".xml");
}

Result<std::string> authorization_of(const FetchLogin& login) {
  if (!login.tokens) return login.authorization;
  const Result<std::string> token = fetch_token(*login.tokens);
  if (!token) return token.error();
  return "Bearer " + *token;
}

class Downloads {
 public:
  explicit Downloads(const FetchOptions& options) : options_(options) {}

  Result<std::string> get(const std::string& location) {
    Result<Url> url = Url::parse(location);
    if (!url) return url.error();
    const auto failure = [&](std::string_view cause) {
      return Error{fmt::format("cannot fetch {}: {}", location, cause)};
    };
    // A host that is down costs one timeout, not one for each import.
    if (const auto down = down_.find(url->authority); down != down_.end()) {
      return failure(down->second);
    }
    http::Request request{.method = "GET",
                          .url = std::make_shared<const Url>(*url),
                          .transport = options_.transport,
                          .timeout = fetch_timeout};
    const FetchLogin& login = options_.login;
    const bool is_trusted = login.origin && have_same_origin(*url, *login.origin);
    if (is_trusted) request.headers = login.headers;
    http::Exchanged answer = net::fetch(request);
    if (answer && answer->status == 401 && is_trusted) answer = log_in(request, answer);
    if (!answer) return failure(down_[url->authority] = answer.error().cause);
    if (const auto moved = http::find(answer->headers, "Location"); answer->status / 100 == 3) {
      return failure(fmt::format("it has moved to {}; use that address", moved));
    }
    if (answer->status != 200) {
      const bool is_denied = answer->status == 401 || answer->status == 403;
      return failure(fmt::format("HTTP {}{}", answer->status, is_denied ? login.advice : ""));
    }
    return bodies_[location] = answer->body.view();
  }

  Result<> keep() const {
    if (bodies_.empty()) return {};
    std::error_code ignored;  // Writing fails next, with the cause.
    std::filesystem::create_directories(options_.store.parent_path(), ignored);
    ::mkdir(options_.store.c_str(), S_IRWXU);
    ::mkdir((options_.store / "wsdl").c_str(), S_IRWXU);
    for (const auto& [location, body] : bodies_) {
      if (Result<> kept = replace_file(kept_copy(options_.store, location), body); !kept) {
        return kept;
      }
    }
    return {};
  }

 private:
  http::Exchanged log_in(http::Request request, const http::Exchanged& denial) {
    const FetchLogin& login = options_.login;
    if (login.windows && (login.windows->is_windows() || negotiate::scheme_asked_by(denial))) {
      if (!windows_) windows_.emplace(*login.windows);
      return windows_->fetch(std::move(request));
    }
    const Result<std::string> authorization = authorization_of(login);
    if (!authorization) return http::Failure{.cause = authorization.error().message};
    if (authorization->empty()) return denial;
    request.headers.push_back({"Authorization", *authorization});
    return net::fetch(std::move(request));
  }

  const FetchOptions& options_;
  std::optional<negotiate::Fetcher> windows_;
  std::map<std::string, std::string> bodies_;
  std::map<std::string, std::string> down_;  // The cause, by host.
};

Result<policy::Description> read_with(const std::string& first, const FetchOptions& options,
                                      const decltype(policy::Sources::load)& load_remote) {
  const auto load = [&](const std::string& location) -> Result<std::string> {
    if (policy::is_remote(location)) return load_remote(location);
    std::error_code ignored;
    if (location != first && std::filesystem::is_other(location, ignored)) {
      return Error{location + " is not an ordinary file"};
    }
    return read_file(location);
  };
  return policy::read_description(first, {load, options.allow_imports});
}

// Empty if the description is whole.
std::vector<std::string> gaps_in(const policy::Description& description) {
  std::vector<std::string> gaps = description.missing;
  for (const policy::Port& port : description.ports) {
    gaps.insert(gaps.end(), port.errors.begin(), port.errors.end());
  }
  return gaps;
}

}  // namespace

bool have_same_origin(const Url& one, const Url& other) {
  return one.tls == other.tls && one.host == other.host && one.port == other.port;
}

Result<std::string> fetch_token(security::TokenSource& source) {
  while (true) {
    security::TokenSource::Offer offer = source.offer(net::calendar_time());
    if (offer.need != security::Inquiry::Need::first) return std::move(offer.token);
    const http::Exchanged answer = net::fetch(*source.request(net::calendar_time()));
    source.read(answer, net::calendar_time());
  }
}

Result<Fetched> fetch_description(const std::string& location, const FetchOptions& options) {
  Downloads downloads(options);
  Result<policy::Description> fresh =
      read_with(location, options, [&](const std::string& url) { return downloads.get(url); });

  if (!options.store.empty() && (!fresh || !gaps_in(*fresh).empty())) {
    Result<policy::Description> kept = read_with(location, options, [&](const std::string& url) {
      return read_file(kept_copy(options.store, url));
    });
    if (kept && (!fresh || gaps_in(*kept).size() < gaps_in(*fresh).size())) {
      std::vector<std::string> warnings = kept->missing;
      warnings.push_back(fmt::format("{}; using the copy kept in {}",
                                     fresh ? gaps_in(*fresh).front() : fresh.error().message,
                                     options.store.string()));
      return Fetched{std::move(*kept), std::move(warnings)};
    }
  }
  if (!fresh) return fresh.error();

  std::vector<std::string> warnings = fresh->missing;
  if (options.keep) {
    if (const Result<> kept = downloads.keep(); !kept) warnings.push_back(kept.error().message);
  }
  return Fetched{std::move(*fresh), std::move(warnings)};
}

}  // namespace rmproxy::config
