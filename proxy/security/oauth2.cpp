#include "proxy/security/oauth2.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/url/encode.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>

#include "base/blackout.h"
#include "base/text.h"
#include "proxy/security/credentials.h"
#include "proxy/security/inquiry.h"
#include "proxy/security/json_fields.h"

namespace rmproxy::security {
namespace {

std::string form_encoded(std::string_view text) {
  return boost::urls::encode(text, boost::urls::unreserved_chars);
}

std::string basic_of(const OAuth2Client& client) {
  return write_basic({form_encoded(client.id), form_encoded(client.secret)});
}

bool is_visible(char c) { return c > ' ' && c < '\x7F'; }

// The first line of a server's own words, fit for a log.
std::string quotable(std::string_view words, const std::vector<std::string>& secrets) {
  constexpr std::size_t longest = 300;
  Blackout blackout(words);
  for (const std::string& secret : secrets) blackout.strike_each(secret);
  std::string text = blackout.shown();
  text.resize(std::min({text.size(), text.find_first_of("\r\n"), longest}));
  std::ranges::replace_if(text, std::not_fn(is_visible), ' ');
  return text;
}

std::string_view remedy_for(std::string_view error, int status) {
  if (error == "invalid_scope") return "; check scope";
  if (error == "invalid_target" || error == "invalid_resource") return "; check parameters";
  if (error == "unauthorized_client" || error == "unsupported_grant_type")
    return "; the client must be allowed the grant client_credentials";
  if (error == "invalid_client" || status == 401) return "; check client_id and client_secret";
  return error.empty() && status < 500 && status != 429 ? "; check token_url" : "";
}

// Some servers write it as a string, and some leave it out.
Duration lifetime_in(const boost::json::object& answer) {
  constexpr std::uint32_t hour = 3600;
  const double seconds =
      number_at(answer, "expires_in")
          .value_or(parse_integer<std::uint32_t>(text_at(answer, "expires_in")).value_or(hour));
  return std::chrono::seconds(static_cast<int>(std::clamp(seconds, 1.0, 24.0 * hour)));
}

}  // namespace

std::vector<std::string> OAuth2Client::secrets() const {
  const std::string basic = basic_of(*this);
  return {basic.substr(basic.find(' ') + 1), form_encoded(secret), secret};
}

http::Request OAuth2Client::request(ClientProof shown) const {
  http::Request asked{.url = token_url,
                      .transport = transport,
                      .headers = {{"Content-Type", "application/x-www-form-urlencoded"},
                                  {"Accept", "application/json"}},
                      .timeout = Inquiry::timeout};
  std::string form = "grant_type=client_credentials";
  const auto add = [&](std::string_view name, std::string_view value) {
    form += fmt::format("&{}={}", form_encoded(name), form_encoded(value));
  };
  if (!scope.empty()) add("scope", scope);
  for (const auto& [name, value] : parameters) add(name, value);
  if (shown == ClientProof::basic) {
    asked.headers.push_back({"Authorization", basic_of(*this)});
  } else {
    add("client_id", id);
    add("client_secret", secret);
  }
  asked.body = {Bytes(std::move(form))};
  return asked;
}

Result<Grant> OAuth2Client::grant_in(const http::Exchanged& exchanged) const {
  const auto failure = [&](std::string_view cause) {
    return Error{fmt::format("cannot get an OAuth2 token from {}{}: {}", token_url->authority,
                             token_url->path(), cause)};
  };
  if (!exchanged) return failure(exchanged.error().cause);
  const int status = exchanged->status;
  const boost::json::object answer = object_in(exchanged->body.view());
  std::string token = text_at(answer, "access_token");
  if (status / 100 != 2 || token.empty()) {
    const std::string error = quotable(text_at(answer, "error"), secrets());
    const std::string detail = quotable(text_at(answer, "error_description"), secrets());
    return failure(
        fmt::format("it answered HTTP {} with {}{}{}", status, error.empty() ? "no token" : error,
                    detail.empty() ? "" : " (" + detail + ")", remedy_for(error, status)));
  }
  if (!std::ranges::all_of(token, is_visible))
    return failure("its token cannot stand in an HTTP header");
  // Apigee calls it a BearerToken.
  if (!http::is_one_of(text_at(answer, "token_type"), {"", "Bearer", "BearerToken"}))
    return failure("its token_type is not Bearer; have it issue bearer tokens to this client");
  return Grant{std::move(token), lifetime_in(answer)};
}

bool blames_client(const http::ReceivedResponse& refusal) {
  return refusal.status == 401 ||
         text_at(object_in(refusal.body.view()), "error") == "invalid_client";
}

}  // namespace rmproxy::security
