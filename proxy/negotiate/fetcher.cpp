#include "proxy/negotiate/fetcher.h"

namespace rmproxy::negotiate {

http::Exchanged Fetcher::fetch(http::Request request) {
  if (!login_->may_be_windows()) return net::fetch(std::move(request));
  http::Exchanged outcome;
  logins_.send({login_, std::move(request), [] { return true; },
                [&](http::Exchanged exchanged, const net::Held&, std::string refusal) {
                  outcome = std::move(exchanged);
                  if (!refusal.empty()) outcome = http::Failure{.cause = std::move(refusal)};
                  loop_.stop();
                }});
  loop_.run();
  return outcome;
}

}  // namespace rmproxy::negotiate
