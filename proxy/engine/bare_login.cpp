#include "proxy/engine/bare_login.h"

#include "proxy/security/login.h"

namespace rmproxy::engine {
namespace {

http::Headers only_headers(http::Headers headers, std::initializer_list<std::string_view> names) {
  std::erase_if(headers, [&](const auto& header) { return !http::is_one_of(header.name, names); });
  return headers;
}

}  // namespace

bool is_bare_login(const core::EndpointSettings& endpoint, const http::ReceivedRequest& request) {
  return request.body.empty() && endpoint.target && endpoint.send == core::Send::plain &&
         http::logs_connection_in(request.headers) &&
         !(endpoint.login && endpoint.login->is_windows());
}

http::Request bare_login_to_target(const core::EndpointSettings& endpoint, http::Headers headers) {
  headers = only_headers(std::move(headers), {"Authorization", "Content-Type", "Cookie",
                                              "User-Agent", http::tie_header});
  if (endpoint.login) endpoint.login->authorize(headers);
  return {.url = endpoint.target,
          .transport = endpoint.transport,
          .headers = std::move(headers),
          .timeout = endpoint.reply_timeout};
}

http::Response challenge_in(http::Exchanged exchanged) {
  if (!exchanged) {
    return {502,
            {{"Content-Type", "text/plain; charset=utf-8"}},
            {Bytes("the login did not reach the target: " + exchanged.error().cause + '\n')}};
  }
  return {exchanged->status, only_headers(std::move(exchanged->headers),
                                          {"WWW-Authenticate", "Persistent-Auth", "Set-Cookie"})};
}

}  // namespace rmproxy::engine
