#include "proxy/engine/front_door.h"

#include <fmt/core.h>

#include "proxy/core/context.h"
#include "proxy/core/names.h"
#include "proxy/core/replies.h"
#include "proxy/soap/escape.h"

namespace rmproxy::engine {
namespace {

http::Response document(std::string_view content_type, std::string text, int status = 200) {
  return {status, {{"Content-Type", std::string(content_type)}}, {Bytes(std::move(text))}};
}

http::Response plain_text(int status, std::string text) {
  return document("text/plain; charset=utf-8", std::move(text) + '\n', status);
}

// A path means the same with a slash at its end.
std::string_view without_last_slash(std::string_view path) {
  return path.size() > 1 && path.ends_with('/') ? path.substr(0, path.size() - 1) : path;
}

http::Response published_contract(const core::EndpointSettings& endpoint, std::string_view query) {
  for (const auto& [name, text] : endpoint.published) {
    if (equal_ignoring_case(name, query)) return document("text/xml; charset=utf-8", text);
  }
  if (!query.empty()) return plain_text(404, "There is no such document; start at ?wsdl.");
  http::Response response =
      plain_text(405, "POST SOAP messages here. The contract is at this address plus ?wsdl.");
  response.headers.push_back({"Allow", "POST"});
  return response;
}

core::Peer peer_of(const http::ReceivedRequest& request) {
  return {.address = request.peer_address,
          .authorization = std::string(http::find(request.headers, "Authorization")),
          .tls = request.tls};
}

bool is_target(const core::EndpointSettings& endpoint, const core::Peer& peer) {
  if (!endpoint.target) return false;
  const bool is_local = peer.address == "127.0.0.1" || peer.address == "::1";
  return peer.address == endpoint.target->host || (is_local && endpoint.target->is_loopback());
}

bool wants_gzip(const core::EndpointSettings& endpoint, const http::Headers& headers) {
  return (endpoint.compress || !http::find(headers, "Content-Encoding").empty()) &&
         http::find(headers, "Accept-Encoding").find("gzip") != std::string_view::npos;
}

http::Response ticket_response(core::TicketStatus status) {
  if (status.response) return std::move(*status.response);
  const bool is_pending = status.outcome == core::TicketStatus::Outcome::pending;
  http::Response response =
      document("application/json",
               fmt::format("{{\"id\": \"{}\", \"state\": \"{}\"}}\n", core::to_string(status.id),
                           core::name_of(status.state)),
               is_pending ? 202 : 200);
  if (is_pending) response.headers.push_back({"Retry-After", "1"});
  return response;
}

}  // namespace

void FrontDoor::configure(const core::Settings& settings) {
  Routes routes{.public_url = settings.public_url, .limits = settings.limits};
  for (const auto& endpoint : settings.endpoints) {
    routes.by_path.emplace(core::callback_path(endpoint->name),
                           Route{endpoint, core::Side::target});
    if (endpoint->path.empty()) continue;
    routes.by_path.emplace(without_last_slash(endpoint->path), Route{endpoint});
  }
  const std::lock_guard lock(mutex_);
  routes_ = std::make_shared<const Routes>(std::move(routes));
}

std::shared_ptr<const FrontDoor::Routes> FrontDoor::routes() const {
  const std::lock_guard lock(mutex_);
  return routes_;
}

void FrontDoor::mount(std::string path, net::Server::Handler handler) {
  mounted_.emplace(std::move(path), std::move(handler));
}

void FrontDoor::handle(http::ReceivedRequest request, std::shared_ptr<net::Responder> responder) {
  const std::string_view target = request.target;
  const std::size_t mark = std::min(target.find('?'), target.size());
  const std::string_view path = without_last_slash(target.substr(0, mark));
  const std::string_view query = target.substr(std::min(mark + 1, target.size()));
  const bool is_post = request.method == "POST";
  const bool is_get = request.method == "GET" || request.method == "HEAD";

  std::shared_ptr<const Routes> known = routes();
  if (const auto found = known->by_path.find(path); found != known->by_path.end()) {
    const Route& route = found->second;
    if (!is_post) {
      responder->respond(published_contract(*route.endpoint, is_get ? query : std::string_view()));
    } else if (is_heavy(request.headers, request.body)) {
      loop_.offload([this, known, &route, request = std::move(request), responder]() mutable {
        take_message(*known, route, std::move(request), std::move(responder));
      });
    } else {
      take_message(*known, route, std::move(request), std::move(responder));
    }
  } else if (const auto mounted = mounted_.find(path); mounted != mounted_.end()) {
    mounted->second(std::move(request), std::move(responder));
  } else if (is_get && path.starts_with(core::tickets_path)) {
    serve_ticket(std::string(path.substr(core::tickets_path.size())), request,
                 std::move(responder));
  } else {
    const std::string reason = "no endpoint has the path " + soap::excerpt(path);
    responder->respond(is_post ? fault_response(404, reason, soap_version_in(request.headers))
                               : plain_text(404, reason));
  }
}

void FrontDoor::take_message(const Routes& routes, const Route& route,
                             http::ReceivedRequest request,
                             std::shared_ptr<net::Responder> responder) {
  auto decoded =
      core::decode(request.headers, request.body, soap::Role::request, routes.limits.message);
  request.body = {};
  if (!decoded) {
    responder->respond(core::refusal(decoded.error(), routes.public_url));
    return;
  }
  Caller caller{.responder = std::move(responder),
                .version = decoded->message.payload.version,
                .wants_gzip = wants_gzip(*route.endpoint, request.headers)};
  core::Peer peer = peer_of(request);
  const bool from_target = route.side == core::Side::target && is_target(*route.endpoint, peer);
  if (!spool(folder_, *decoded)) {
    caller.refuse(503, "not delivered: the proxy cannot write to its disk; send it again later");
    return;
  }
  core::Arrival arrival{.endpoint = route.endpoint->name,
                        .side = route.side,
                        .peer = std::move(peer),
                        .from_target = from_target,
                        .headers = std::move(request.headers),
                        .decoded = std::move(*decoded)};
  core::read_properties(*route.endpoint, arrival);
  loop_.dispatch([this, arrival = std::move(arrival), caller = std::move(caller)]() mutable {
    runner_.on_arrival(std::move(arrival), std::move(caller));
  });
}

void FrontDoor::look_up_ticket(std::string ticket, const http::ReceivedRequest& request,
                               std::function<void(TicketResult)> use) {
  loop_.dispatch([this, ticket = std::move(ticket), peer = peer_of(request), use = std::move(use)] {
    const bool is_up = runner_.with_core([&](core::Context& context) {
      core::look_up_ticket(
          context, ticket,
          [use, caller = context.ids.caller_of(peer)](std::optional<core::TicketStatus> status) {
            if (status && status->caller != caller) status.reset();
            use(std::move(status));
          });
    });
    if (!is_up) use(Error{"the proxy's store is unavailable; ask again later"});
  });
}

void FrontDoor::serve_ticket(std::string ticket, const http::ReceivedRequest& request,
                             std::shared_ptr<net::Responder> responder) {
  look_up_ticket(std::move(ticket), request,
                 [responder = std::move(responder)](TicketResult result) {
                   http::Response response;
                   if (!result) {
                     response = plain_text(503, result.error().message);
                   } else if (!*result) {
                     response = plain_text(404, std::string(core::unknown_ticket));
                   } else {
                     response = ticket_response(std::move(**result));
                   }
                   response.headers.push_back({"Cache-Control", "no-store"});
                   responder->respond(std::move(response));
                 });
}

}  // namespace rmproxy::engine
