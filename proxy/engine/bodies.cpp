#include "proxy/engine/bodies.h"

#include "base/log.h"
#include "proxy/security/credentials.h"
#include "proxy/soap/compression.h"
#include "proxy/soap/renewal.h"
#include "proxy/soap/xop.h"

namespace rmproxy::engine {
namespace {

constexpr std::size_t heavy_to_compress = 16 << 10;
constexpr std::size_t heavy_to_inline = 64 << 10;
constexpr std::size_t inlining_growth = 3;  // A copy of the package, and its parts in base64.
constexpr std::size_t most_deflate_growth = 1032;

std::size_t room_to_decode(const http::ReceivedResponse& response, const soap::Limits& limits) {
  if (http::find(response.headers, "Content-Encoding").empty()) return response.body.size();
  return std::min(most_deflate_growth * response.body.size(), limits.max_message_size);
}

core::Answer stored_answer(net::Budget& budget, const store::Folder& folder,
                           net::Exchanged&& exchanged, const soap::Limits& limits) {
  core::Answer answer = core::decode(std::move(exchanged), limits);
  // A reply is always taken: one that cannot have a file goes into its row.
  if (answer.decoded) static_cast<void>(spool(folder, *answer.decoded));
  Bytes& body = answer.decoded ? answer.decoded->message.payload.tail : answer.response.body;
  if (body.size() >= net::Budget::worth_counting && !(answer.decoded && answer.decoded->file)) {
    body = budget.keep({body}, body.size()).front();
  }
  return answer;
}

}  // namespace

Instant calendar_time() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

void Caller::respond(net::Loop& loop, net::Budget& budget, http::Response response) const {
  if (!takes_mtom && soap::is_mtom(http::find(response.headers, "Content-Type"))) {
    Caller rest = *this;
    rest.takes_mtom = true;
    inline_parts(
        loop, budget, std::move(response.headers), std::move(response.body),
        [&loop, &budget, rest, status = response.status](http::Headers headers, Chunks body) {
          rest.respond(loop, budget, {status, std::move(headers), std::move(body)});
        });
    return;
  }
  if (hides_timestamp) {
    soap::renew_credentials(
        response.headers, response.body,
        {.timestamp = wants_timestamp ? security::write_timestamp(calendar_time()) : ""});
  }
  if (!wants_gzip || response.body.empty() ||
      !http::find(response.headers, "Content-Encoding").empty()) {
    responder->respond(std::move(response));
    return;
  }
  response.headers.push_back({"Content-Encoding", "gzip"});
  Chunks plain = std::move(response.body);
  compress(loop, budget, std::move(plain), [responder = responder, response](Chunks body) mutable {
    response.body = std::move(body);
    responder->respond(std::move(response));
  });
}

void Caller::refuse(int status, std::string reason) const {
  responder->respond(fault_response(status, std::move(reason), version));
}

http::Response fault_response(int status, std::string reason, soap::Version version) {
  const soap::Fault fault{
      .code = status >= 500 ? soap::FaultCode::receiver : soap::FaultCode::sender,
      .reason = std::move(reason),
      .http_status = status};
  return core::refusal({fault, version}, {});
}

soap::Version soap_version_in(const http::Headers& headers) {
  return http::find(headers, "Content-Type").find("application/soap+xml") != std::string_view::npos
             ? soap::Version::v1_2
             : soap::Version::v1_1;
}

bool is_heavy(const http::Headers& headers, const Bytes& body) {
  // Half, because another encoding may double as UTF-8; and a compressed body may hide any size.
  return body.size() >= store::large_body_size / 2 ||
         !http::find(headers, "Content-Encoding").empty();
}

Result<> spool(const store::Folder& folder, core::Decoded& decoded) {
  soap::Payload& payload = decoded.message.payload;
  if (payload.size() < store::large_body_size) return {};
  Result<std::shared_ptr<store::BodyFile>> file = folder.write_body(payload.head, payload.tail);
  if (!file) {
    log::error({}, "{}", file.error().message);
    return file.error();
  }
  decoded.file = std::move(*file);
  payload.tail = decoded.file->content().slice(payload.head.size());
  payload.head = decoded.file->content().slice(0, payload.head.size());
  return {};
}

void read_answer(net::Loop& loop, net::Budget& budget, const store::Folder& folder,
                 net::Exchanged exchanged, net::Held held, const soap::Limits& limits,
                 std::function<void(core::Answer&&)> use) {
  if (!exchanged || !is_heavy(exchanged->headers, exchanged->body)) {
    return loop.dispatch(std::move(use),
                         stored_answer(budget, folder, std::move(exchanged), limits));
  }
  loop.offload([&loop, budget = budget.shared_from_this(), &folder, limits,
                exchanged = std::move(exchanged), held = std::move(held),
                use = std::move(use)]() mutable {
    budget->run(room_to_decode(*exchanged, limits), [&] {
      core::Answer answer = stored_answer(*budget, folder, std::move(exchanged), limits);
      // Its envelope is in memory until the core has seen it.
      loop.dispatch([use = std::move(use),
                     held = std::move(held)](core::Answer&& ready) { use(std::move(ready)); },
                    std::move(answer));
    });
  });
}

void inline_parts(net::Loop& loop, net::Budget& budget, http::Headers headers, Chunks body,
                  std::function<void(http::Headers, Chunks)> use) {
  const std::size_t size = size_of(body);
  auto work = [&loop, budget = budget.shared_from_this(), size, headers = std::move(headers),
               body = std::move(body), use = std::move(use)]() mutable {
    budget->run(inlining_growth * size, [&] {
      soap::inline_parts(headers, body);
      // The result has slices of a copy of the package.
      const std::size_t kept = size < heavy_to_inline ? 0 : size + size_of(body);
      body = budget->keep(std::move(body), kept);
    });
    loop.dispatch(std::move(use), std::move(headers), std::move(body));
  };
  size >= heavy_to_inline ? loop.offload(std::move(work)) : work();
}

void compress(net::Loop& loop, net::Budget& budget, Chunks body, std::function<void(Chunks)> use) {
  if (size_of(body) < heavy_to_compress) {
    use({soap::gzip(body)});
    return;
  }
  loop.offload([&loop, budget = budget.shared_from_this(), body = std::move(body),
                use = std::move(use)]() mutable {
    budget->run(2 * size_of(body), [&] {
      const Bytes compressed = soap::gzip(body);
      body = budget->keep({compressed}, compressed.size());
    });
    loop.dispatch(std::move(use), std::move(body));
  });
}

}  // namespace rmproxy::engine
