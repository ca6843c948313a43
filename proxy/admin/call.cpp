#include "proxy/admin/call.h"

#include <fmt/core.h>

#include <boost/json/parse.hpp>
#include <boost/url/parse.hpp>

#include "proxy/admin/json.h"
#include "proxy/soap/media_type.h"

namespace rmproxy::admin {
namespace {

void read_body(std::string_view body, std::map<std::string, std::string>& parameters) {
  if (trim(body).empty()) return;
  boost::json::error_code error;
  const boost::json::value parsed = boost::json::parse(body, error);
  if (!parsed.is_object()) throw Refusal(400, "the body must be a JSON object");
  for (const auto& [name, value] : parsed.get_object()) {
    if (!value.is_string())
      throw Refusal(400, fmt::format("'{}' must be a string", std::string(name)));
    parameters[name] = value.get_string();
  }
}

}  // namespace

void respond(net::Responder& responder, http::Response response) {
  response.headers.insert(
      response.headers.end(),
      {{"Content-Security-Policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"},
       {"Cache-Control", "no-store"},
       {"Cross-Origin-Resource-Policy", "same-origin"},
       {"Referrer-Policy", "no-referrer"},
       {"X-Content-Type-Options", "nosniff"}});
  if (response.status == 401) response.headers.push_back({"WWW-Authenticate", "Bearer"});
  responder.respond(std::move(response));
}

Call Call::parse(const http::ReceivedRequest& request, std::shared_ptr<net::Responder> responder) {
  const auto url = boost::urls::parse_origin_form(request.target);
  if (!url) throw Refusal(400, "the path or query is not percent-encoded as a URL must be");
  Call call{.method = request.method == "HEAD" ? "GET" : request.method,
            .responder = std::move(responder)};
  for (const std::string& segment : url->segments()) {
    if (!segment.empty()) call.path.push_back(segment);
  }
  // Forms write a space as a plus.
  const auto decoded = [](boost::urls::pct_string_view text) {
    boost::urls::encoding_opts options;
    options.space_as_plus = true;
    return text.decode(options);
  };
  for (const auto parameter : url->encoded_params()) {
    if (!parameter.key.empty()) call.parameters[decoded(parameter.key)] = decoded(parameter.value);
  }
  const std::string_view type = http::find(request.headers, "Content-Type");
  if (soap::media_type_in(type).ends_with("xml")) {
    call.xml = request.body;
    call.charset = soap::parameter_in(type, "charset");
  } else {
    read_body(request.body.view(), call.parameters);
  }
  return call;
}

std::string Call::text(const std::string& name) const {
  const auto found = parameters.find(name);
  return found == parameters.end() ? std::string() : found->second;
}

std::int64_t Call::number(const std::string& name, std::int64_t fallback, std::int64_t least,
                          std::int64_t most) const {
  const std::string given = text(name);
  const auto value = given.empty() ? fallback : parse_integer<std::int64_t>(given);
  if (!value || *value < least || *value > most) {
    throw Refusal(400, fmt::format("'{}' must be a number from {} to {}", name, least, most));
  }
  return *value;
}

void Call::reply(boost::json::value body, int status) const {
  respond(*responder, json_response(status, std::move(body)));
}

void Call::refuse(int status, std::string_view cause) const {
  respond(*responder, error_response(status, cause));
}

}  // namespace rmproxy::admin
