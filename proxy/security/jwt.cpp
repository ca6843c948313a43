#include "proxy/security/jwt.h"

#include <algorithm>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "base/base64.h"

namespace rmproxy::security {

std::string user_claimed_in(std::string_view authorization) {
  if (std::ranges::count(authorization, '.') != 2) return {};
  const std::size_t begin = authorization.find('.') + 1;
  std::string payload(authorization.substr(begin, authorization.rfind('.') - begin));
  std::ranges::replace(payload, '-', '+');
  std::ranges::replace(payload, '_', '/');
  payload.resize((payload.size() + 3) / 4 * 4, '=');

  boost::json::error_code unreadable;
  boost::json::value claims = boost::json::parse(from_base64(payload).value_or(""), unreadable);
  boost::json::object* named = claims.if_object();
  if (named == nullptr || !named->contains("sub")) return {};
  return boost::json::serialize((*named)["iss"]) + boost::json::serialize((*named)["sub"]);
}

}  // namespace rmproxy::security
