#include "proxy/channel/bearer.h"

#include <utility>

#include "base/blackout.h"

namespace rmproxy::channel {
namespace {

std::string blotted(std::string_view text, std::string_view token) {
  Blackout blackout(text);
  blackout.strike_each(token);
  return blackout.starred();
}

}  // namespace

security::Inquiry::Need Bearer::take_token(Instant now) {
  auto [need, token] = source_->offer(now);
  token_ = std::move(token);
  return need;
}

Result<> Bearer::authorize(http::Headers& headers) const {
  http::erase(headers, "Authorization");
  if (!token_) return token_.error();
  headers.push_back({"Authorization", "Bearer " + *token_});
  return {};
}

bool Bearer::is_refused_in(const http::ReceivedResponse& response, Instant now) {
  if (!token_) return false;
  if (response.status == 401)
    return !std::exchange(was_refused_, true) && source_->on_refused(*token_, now);
  source_->on_accepted(*token_);
  return false;
}

void Bearer::blot_out(http::ReceivedResponse& response) const {
  constexpr std::size_t shortest = 16;  // Anything shorter may be there by chance.
  if (!token_ || token_->size() < shortest) return;
  for (http::Header& header : response.headers) header.value = blotted(header.value, *token_);
  if (response.body.view().find(*token_) != std::string_view::npos)
    response.body = Bytes(blotted(response.body.view(), *token_));
}

}  // namespace rmproxy::channel
