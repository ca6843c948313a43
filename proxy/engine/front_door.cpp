#include "proxy/engine/front_door.h"

#include <fmt/core.h>

#include "proxy/channel/rendering.h"
#include "proxy/core/runtime/names.h"
#include "proxy/engine/bare_login.h"
#include "proxy/negotiate/callers.h"
#include "proxy/net/address_space.h"
#include "proxy/security/gate.h"
#include "proxy/security/jwt_verifier.h"
#include "proxy/soap/escape.h"

namespace rmproxy::engine {
namespace {

// In bytes. Without a bound, bodies could arrive faster than they are decoded.
constexpr std::size_t max_awaiting_workers = 192 << 20;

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

std::string_view path_of(std::string_view target) {
  return without_last_slash(target.substr(0, target.find('?')));
}

std::string_view query_of(std::string_view target) {
  const std::size_t mark = target.find('?');
  return mark == std::string_view::npos ? std::string_view() : target.substr(mark + 1);
}

bool only_reads(const http::ReceivedRequest& request) {
  return request.method == "GET" || request.method == "HEAD";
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

// The callback address is not for callers, and so not behind their gate.
std::optional<http::Response> refusal_by_head(const core::EndpointSettings& endpoint,
                                              core::Side side,
                                              const http::ReceivedRequest& request) {
  const security::Gate* gate = endpoint.gate.get();
  if (gate == nullptr || side == core::Side::target) return std::nullopt;
  // Under message security, who a caller is lies in its envelope.
  const bool goes_by_address =
      request.method == "POST" ? endpoint.caller_security != nullptr : gate->public_wsdl;
  if (!goes_by_address && !gate->jwt_in(request).empty()) {
    const auto caller = gate->check_jwt(request, nullptr, calendar_time());
    if (caller) return std::nullopt;
    return channel::turn_away(endpoint, request, caller.error());
  }
  const security::Verdict verdict =
      goes_by_address ? gate->check_address(request) : gate->check_head(request);
  if (verdict) return std::nullopt;
  return channel::turn_away(endpoint, request, verdict.error());
}

http::Response ticket_response(const FrontDoor::TicketResult& result) {
  if (!result) {
    http::Response response = plain_text(result.error().http_status, result.error().reason);
    channel::add_challenge(response);
    return response;
  }
  if (!*result) return plain_text(404, std::string(core::unknown_ticket));
  const core::TicketStatus& status = **result;
  if (status.response) return channel::response_to_ticket(*status.response);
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

void FrontDoor::configure(const std::shared_ptr<const core::Settings>& settings) {
  Routes routes{.settings = settings};
  for (const auto& endpoint : settings->endpoints) {
    routes.by_path.emplace(core::callback_path(endpoint->name),
                           Route{endpoint, core::Side::target});
    if (endpoint->path.empty()) continue;
    routes.by_path.emplace(without_last_slash(endpoint->path), Route{endpoint});
  }
  // Last, so that a new name takes no address that a partner holds.
  for (const auto& endpoint : settings->endpoints) {
    routes.by_path.emplace(core::callback_path(settings->aliases.shown(endpoint->name)),
                           Route{endpoint, core::Side::target});
  }
  const std::lock_guard lock(mutex_);
  routes_ = std::make_shared<const Routes>(std::move(routes));
}

std::shared_ptr<const FrontDoor::Routes> FrontDoor::routes() const {
  const std::lock_guard lock(mutex_);
  return routes_;
}

void FrontDoor::mount(std::string path, Service service) {
  mounted_.emplace(std::move(path), std::move(service));
}

Concern FrontDoor::concern_of(const http::ReceivedRequest& request) const {
  const std::string_view path = path_of(request.target);
  const std::shared_ptr<const Routes> known = routes();
  if (const auto found = known->by_path.find(path); found != known->by_path.end()) {
    return {.endpoint = request.method == "POST" ? found->second.endpoint->name : ""};
  }
  if (const auto mounted = mounted_.find(path); mounted != mounted_.end()) {
    return {.ticket = mounted->second.ticket_in(request)};
  }
  if (!path.starts_with(core::tickets_path)) return {};
  return {.ticket = std::string(path.substr(core::tickets_path.size()))};
}

// Elsewhere a Negotiate header is the target's. A ticket's endpoint is not known yet.
bool FrontDoor::must_identify(const Routes& known, const http::ReceivedRequest& request) {
  if (known.settings->keytab.empty() || !negotiate::shows_ticket(request)) return false;
  const auto found = known.by_path.find(path_of(request.target));
  if (found == known.by_path.end()) return request.target.starts_with("/rmproxy/");
  const auto& [endpoint, side] = found->second;
  return side == core::Side::caller && endpoint->gate && endpoint->gate->takes_negotiate() &&
         endpoint->gate->check_address(request);
}

void FrontDoor::handle(http::ReceivedRequest request, std::shared_ptr<net::Responder> responder) {
  std::shared_ptr<const Routes> known = routes();
  known->settings->forwarding.apply(request);
  if (!must_identify(*known, request))
    return dispatch(std::move(known), std::move(request), std::move(responder));
  const std::size_t size = request.body.size();
  if (!has_room_to_await_worker(request, *responder)) return;
  loop_.offload([this, size, known, request = std::move(request), responder]() mutable {
    responder = negotiate::identify(known->settings->keytab, request, std::move(responder));
    awaiting_workers_ -= size;
    dispatch(std::move(known), std::move(request), std::move(responder));
  });
}

void FrontDoor::dispatch(std::shared_ptr<const Routes> known, http::ReceivedRequest&& request,
                         std::shared_ptr<net::Responder> responder) {
  const std::string_view path = path_of(request.target);
  const bool is_post = request.method == "POST";

  if (const auto found = known->by_path.find(path); found != known->by_path.end()) {
    const Route& route = found->second;
    Posting posting{std::move(known), &route, std::move(request), std::move(responder)};
    if (!lacks_keys(route, posting.request)) return serve(std::move(posting));
    runner_.wire().inquiries().ask(
        route.endpoint->gate->jwt,
        [this, posting = std::move(posting)]() mutable { serve(std::move(posting)); });
  } else if (const auto mounted = mounted_.find(path); mounted != mounted_.end()) {
    mounted->second.handle(std::move(request), std::move(responder));
  } else if (only_reads(request) && path.starts_with(core::tickets_path)) {
    serve_ticket(std::string(path.substr(core::tickets_path.size())), request,
                 std::move(responder));
  } else {
    const std::string reason = "no endpoint has the path " + soap::excerpt(path);
    responder->respond(
        is_post ? channel::refusal(404, reason, channel::soap_version_in(request.headers))
                : plain_text(404, reason));
  }
}

bool FrontDoor::lacks_keys(const Route& route, const http::ReceivedRequest& request) const {
  using enum security::Inquiry::Need;
  const security::Gate* gate = route.endpoint->gate.get();
  if (gate == nullptr || route.side == core::Side::target) return false;
  const std::string_view token = gate->jwt_in(request);
  if (token.empty() || !gate->check_address(request)) return false;
  const auto need = gate->jwt->need_for(token, calendar_time());
  if (need == in_background) runner_.wire().inquiries().ask(gate->jwt);
  return need == first;
}

void FrontDoor::serve(Posting&& posting) {
  const auto& [endpoint, side] = *posting.route;
  const http::ReceivedRequest& request = posting.request;
  if (auto refusal = refusal_by_head(*endpoint, side, request)) {
    posting.responder->respond(std::move(*refusal));
  } else if (request.method != "POST") {
    const bool is_for_contract = only_reads(request) && side == core::Side::caller;
    posting.responder->respond(
        published_contract(*endpoint, is_for_contract ? query_of(request.target) : ""));
  } else if (side == core::Side::target) {
    take_callback(std::move(posting));
  } else {
    take(std::move(posting));
  }
}

std::optional<http::Response> FrontDoor::screen(http::ReceivedRequest head) const {
  const std::shared_ptr<const Routes> known = routes();
  const auto found = known->by_path.find(path_of(head.target));
  if (found == known->by_path.end()) return std::nullopt;
  known->settings->forwarding.apply(head);
  if (must_identify(*known, head) || lacks_keys(found->second, head)) return std::nullopt;
  return refusal_by_head(*found->second.endpoint, found->second.side, head);
}

void FrontDoor::take_callback(Posting&& posting) {
  const std::shared_ptr<const core::EndpointSettings> endpoint = posting.route->endpoint;
  posting.from_target = endpoint->gate && security::is_within(endpoint->gate->replies_from,
                                                              posting.request.peer_address);
  if (posting.from_target || !endpoint->target) return take(std::move(posting));
  resolver_.addresses_of(
      endpoint->target->host, [this, posting = std::move(posting)](const auto& addresses) mutable {
        posting.from_target = std::ranges::count(addresses, posting.request.peer_address) != 0;
        take(std::move(posting));
      });
}

// Counts the request in, or else refuses it.
bool FrontDoor::has_room_to_await_worker(const http::ReceivedRequest& request,
                                         net::Responder& responder) {
  const std::size_t size = request.body.size();
  const std::size_t ahead = awaiting_workers_.fetch_add(size);
  if (ahead == 0 || ahead + size <= max_awaiting_workers) return true;
  awaiting_workers_ -= size;
  responder.respond(channel::refusal(
      503, "not delivered: too many large messages are arriving at once; send it again later",
      channel::soap_version_in(request.headers)));
  return false;
}

void FrontDoor::take(Posting&& posting) {
  const http::ReceivedRequest& request = posting.request;
  const auto& [endpoint, side] = *posting.route;
  const bool is_secured = side == core::Side::caller ? endpoint->caller_security != nullptr
                                                     : endpoint->security != nullptr;
  if (side == core::Side::caller && !is_secured && is_bare_login(*endpoint, request)) {
    return take_bare_login(std::move(posting));
  }
  if (!is_secured && !is_heavy(request.headers, request.body))
    return take_message(std::move(posting));
  const std::size_t size = request.body.size();
  if (!has_room_to_await_worker(request, *posting.responder)) return;
  const std::size_t room = runner_.wire().room_to_read(request.headers, request.body, is_secured);
  auto work = [this, size, posting = std::move(posting)]() mutable {
    take_message(std::move(posting));
    awaiting_workers_ -= size;
  };
  is_secured ? runner_.wire().offload(room, std::move(work)) : loop_.offload(std::move(work));
}

void FrontDoor::take_bare_login(Posting&& posting) {
  const core::EndpointSettings& endpoint = *posting.route->endpoint;
  if (const auto peer =
          channel_.authenticator.admit(endpoint, posting.request, nullptr, calendar_time());
      !peer) {
    return posting.responder->respond(channel::turn_away(endpoint, posting.request, peer.error()));
  }
  loop_.dispatch([this, responder = std::move(posting.responder),
                  request = bare_login_to_target(endpoint, std::move(posting.request.headers))] {
    runner_.wire().client().send(request, [responder](http::Exchanged exchanged) {
      responder->respond(challenge_in(std::move(exchanged)));
    });
  });
}

void FrontDoor::take_message(Posting&& posting) {
  const Route& route = *posting.route;
  core::Arrival arrival{
      .endpoint = route.endpoint->name, .side = route.side, .from_target = posting.from_target};
  auto back = channel::receive(channel_, *posting.routes->settings, *route.endpoint,
                               std::move(posting.request), arrival, calendar_time());
  if (!back) return posting.responder->respond(back.error());
  Caller caller{std::move(posting.responder), std::move(*back)};
  if (!net::has_address_space_for(arrival.decoded.message.payload.size())) {
    caller.refuse(503,
                  "not delivered, unless it was accepted before: there is no memory for it now; "
                  "send it again later");
    return;
  }
  if (!spool(folder_, arrival.decoded)) {
    caller.refuse(503, "not delivered: the proxy cannot write to its disk; send it again later");
    return;
  }
  loop_.dispatch(std::bind_front(&Runner::on_arrival, &runner_), std::move(arrival),
                 std::move(caller));
}

Result<core::Peer, soap::Fault> FrontDoor::ticket_holder(const std::string& endpoint,
                                                         http::ReceivedRequest request) {
  const std::shared_ptr<const Routes> known = routes();
  const auto found = known->by_path.find(core::callback_path(endpoint));
  if (found != known->by_path.end() && found->second.endpoint->caller_security && !request.tls) {
    return soap::Fault{.reason = "this endpoint's replies are protected; ask for a ticket over TLS",
                       .http_status = 403};
  }
  if (found == known->by_path.end() || !found->second.endpoint->gate)
    return channel::unchecked_peer(request);
  const core::EndpointSettings& settings = *found->second.endpoint;

  // A question to the tracking service may carry a UsernameToken.
  const Bytes envelope = request.method == "POST" ? request.body : Bytes();
  auto decoded = channel::unpack(request.headers, envelope, soap::Role::request,
                                 known->settings->limits.message);
  auto peer = channel_.authenticator.admit(settings, request, decoded ? &*decoded : nullptr,
                                           calendar_time());
  if (!peer) channel::log_refusal(settings, request, peer.error());
  return peer;
}

bool FrontDoor::awaits_keys(const std::string& endpoint, const http::ReceivedRequest& request,
                            std::function<void()> then) const {
  const std::shared_ptr<const Routes> known = routes();
  const auto found = known->by_path.find(core::callback_path(endpoint));
  if (found == known->by_path.end() || !lacks_keys({found->second.endpoint}, request)) return false;
  runner_.wire().inquiries().ask(found->second.endpoint->gate->jwt, std::move(then));
  return true;
}

void FrontDoor::look_up_ticket(std::string ticket, const http::ReceivedRequest& request,
                               bool collects_reply, std::function<void(TicketResult)> use) {
  loop_.dispatch([this, ticket = std::move(ticket), request, collects_reply, use = std::move(use)] {
    const bool is_up = runner_.with_core([&](core::Core& core) {
      const core::Tickets& tickets = core.tickets();
      const auto tell = [this, &tickets, ticket, request, collects_reply,
                         use](std::optional<core::TicketStatus> status) {
        if (!status) return use(std::move(status));
        const auto again = [=, this] { look_up_ticket(ticket, request, collects_reply, use); };
        if (awaits_keys(status->endpoint, request, again)) return;
        const Result<core::Peer, soap::Fault> peer = ticket_holder(status->endpoint, request);
        if (!peer) return use(peer.error());
        if (!tickets.is_for(*status, *peer)) status.reset();
        if (status && collects_reply) tickets.note_collected(*status);
        use(std::move(status));
      };
      tickets.look_up(ticket, tell);
    });
    if (is_up) return;
    use(soap::Fault{.code = soap::FaultCode::receiver,
                    .reason = "the proxy's store is unavailable; ask again later",
                    .http_status = 503});
  });
}

void FrontDoor::serve_ticket(std::string ticket, const http::ReceivedRequest& request,
                             std::shared_ptr<net::Responder> responder) {
  look_up_ticket(std::move(ticket), request, request.method == "GET",
                 [this, responder = std::move(responder)](TicketResult result) {
                   const core::Outgoing* reply =
                       result && *result && (*result)->response ? &*(*result)->response : nullptr;
                   const std::size_t size =
                       reply != nullptr ? channel::way_back_to_ticket(*reply).effort(*reply) : 0;
                   const bool has_keytab = !routes()->settings->keytab.empty();
                   runner_.wire().respond(
                       responder, size, [has_keytab, result = std::move(result)] {
                         http::Response response = ticket_response(result);
                         if (has_keytab && response.status == 401)
                           response.headers.push_back({"WWW-Authenticate", "Negotiate"});
                         response.headers.push_back({"Cache-Control", "no-store"});
                         return response;
                       });
                 });
}

}  // namespace rmproxy::engine
