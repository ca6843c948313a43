#include "proxy/engine/wire.h"

#include "base/log.h"
#include "proxy/channel/bearer.h"
#include "proxy/channel/rendering.h"
#include "proxy/channel/secured_sending.h"

namespace rmproxy::engine {
namespace {

using channel::heavy_effort;

constexpr std::size_t repacking_growth = 3;  // A copy of a package, and its parts in base64.
constexpr std::size_t most_deflate_growth = 1032;
// Such work writes no file, and is too small for the budget to make it wait.
constexpr std::size_t room_of_brief_work = store::large_body_size - 1;

// The result may have slices of a copy of what it was made from.
Chunks kept(net::Budget& budget, Chunks body) {
  const std::size_t size = 2 * size_of(body);
  return budget.keep(std::move(body), size);
}

}  // namespace

void Caller::refuse(int status, std::string reason) const {
  responder->respond(channel::refusal(status, std::move(reason), back.version));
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

struct Wire::Job {
  Job(Wire& wire, core::TransmissionId id, core::TransmissionPtr transmission,
      std::shared_ptr<const core::Settings> settings)
      : id(id),
        generation(wire.generation_),
        channel(wire.channel_),
        sending(*channel, std::move(settings), std::move(transmission)) {}

  core::TransmissionId id;
  std::uint64_t generation;
  std::shared_ptr<channel::Channel> channel;  // A job may outlive the wire, in a loop's queue.
  channel::Sending sending;
};

Wire::Wire(net::Loop& loop, std::shared_ptr<store::Folder> folder,
           std::shared_ptr<net::Budget> budget, const core::Limits& limits, Owner& owner)
    : loop_(loop),
      folder_(std::move(folder)),
      budget_(std::move(budget)),
      max_message_size_(limits.message.max_message_size),
      owner_(owner),
      client_(loop, {.max_header_size = limits.max_http_header_size,
                     .max_body_size = max_message_size_,
                     .budget = budget_}) {}

Wire::~Wire() { channel_->contexts.forget_waiting(); }

void Wire::offload(std::size_t room, std::function<void()> work) const {
  if (room <= room_of_brief_work) return loop_.offload_brief(std::move(work));
  loop_.offload([this, room, work = std::move(work)] { budget_->run(room, work); });
}

void Wire::respond(Caller&& caller, core::Outgoing&& response) {
  const std::size_t effort = caller.back.effort(response);
  if (effort < heavy_effort)
    return caller.responder->respond(caller.back.response(response, calendar_time()));
  respond(std::move(caller.responder), effort,
          [back = std::move(caller.back), response = std::move(response)] {
            return back.response(response, calendar_time());
          });
}

void Wire::respond(std::shared_ptr<net::Responder> responder, std::size_t effort,
                   std::function<http::Response()> make) {
  if (effort < heavy_effort) return responder->respond(make());
  offload(repacking_growth * effort,
          [this, responder = std::move(responder), make = std::move(make)] {
            http::Response made = make();
            made.body = kept(*budget_, std::move(made.body));
            responder->respond(std::move(made));
          });
}

void Wire::transmit(core::TransmissionId id, core::TransmissionPtr transmission,
                    std::shared_ptr<const core::Settings> settings) {
  prepare(std::make_shared<Job>(*this, id, std::move(transmission), std::move(settings)));
}

bool Wire::must_wait_for(const JobPtr& job, const Inquiries::InquiryPtr& source,
                         security::Inquiry::Need need) {
  using enum security::Inquiry::Need;
  if (need == in_background) inquiries_.ask(source);
  if (need == first) inquiries_.ask(source, [this, job] { prepare(job); });
  return need == first;
}

bool Wire::must_wait_to_secure(const JobPtr& job) {
  channel::SecuredSending& stage = job->sending.security();
  if (stage.must_wait(calendar_time(), [this, job] { prepare_once_stored(job); })) return true;
  if (stage.must_log_in()) {
    loop_.offload([this, job] {
      job->sending.security().log_in();
      loop_.post([this, job] { prepare(job); });
    });
    return true;
  }
  const security::Inquiry::Need need = stage.need_of_sts(calendar_time());
  return need != security::Inquiry::Need::nothing && must_wait_for(job, stage.sts(), need);
}

void Wire::prepare(const JobPtr& job) {
  if (job->generation != generation_) return;
  channel::Bearer* bearer = job->sending.bearer();
  if (bearer != nullptr &&
      must_wait_for(job, bearer->source(), bearer->take_token(calendar_time())))
    return;
  if (job->sending.is_secured() && must_wait_to_secure(job)) return;
  const std::size_t effort = job->sending.effort();
  if (effort < heavy_effort) return send(job, job->sending.request(calendar_time()));
  offload(repacking_growth * effort, [this, job] {
    auto request = job->sending.request(calendar_time());
    if (request) request->body = kept(*budget_, std::move(request->body));
    loop_.dispatch(std::bind_front(&Wire::send, this), job, std::move(request));
  });
}

// On any thread.
void Wire::prepare_once_stored(const JobPtr& job) {
  loop_.post([this, job] {
    if (job->generation == generation_) owner_.once_stored([this, job] { prepare(job); });
  });
}

void Wire::send(const JobPtr& job, Result<http::Request, http::Failure>&& request) {
  if (job->generation != generation_ || !owner_.has_lease()) return;
  if (!request)
    return loop_.post([this, job, failure = request.error()] { read(job, failure, {}); });
  if (job->sending.windows_login()) return send_logged_in(job, std::move(*request));
  client_.send_holding(std::move(*request), [this, job](http::Exchanged exchanged, net::Held held) {
    on_exchanged(job, std::move(exchanged), std::move(held));
  });
}

void Wire::send_logged_in(const JobPtr& job, http::Request&& request) {
  logins_.send({job->sending.windows_login(), std::move(request),
                [this, job] { return job->generation == generation_ && owner_.has_lease(); },
                [this, job](http::Exchanged exchanged, net::Held held, std::string refusal) {
                  job->sending.note_refusal(std::move(refusal));
                  on_exchanged(job, std::move(exchanged), std::move(held));
                }});
}

std::size_t Wire::room_to_read(const http::Headers& headers, const Bytes& body,
                               bool is_secured) const {
  const bool is_compressed = !http::find(headers, "Content-Encoding").empty();
  const std::size_t size =
      std::min(body.size() * (is_compressed ? most_deflate_growth : 1), max_message_size_);
  return is_secured ? channel::effort_to_secure(size) : size;
}

void Wire::await_post(const JobPtr& job, const http::Headers& receipt) {
  const auto end = [this, awaiting = std::weak_ptr(job)](http::Exchanged exchanged) {
    loop_.post([this, awaiting, exchanged = std::move(exchanged)]() mutable {
      if (const JobPtr ended = awaiting.lock(); awaiting_posts_.erase(ended) != 0)
        on_exchanged(ended, std::move(exchanged), {});
    });
  };
  channel::SecuredSending& stage = job->sending.security();
  net::Timer& timer = awaiting_posts_.try_emplace(job, loop_).first->second;
  timer.set(stage.timeout(), [end, failure = stage.unposted()] { end(failure); });
  stage.await_post(receipt, end);
}

// On the connection's thread.
void Wire::on_exchanged(const JobPtr& job, http::Exchanged&& exchanged, net::Held held) {
  if (job->sending.is_secured() && exchanged && job->sending.security().is_receipt(*exchanged))
    return loop_.dispatch(std::bind_front(&Wire::await_post, this), job, exchanged->headers);
  const bool needs_cryptography =
      job->sending.is_secured() && exchanged && !exchanged->body.empty();
  if (!needs_cryptography && (!exchanged || !is_heavy(exchanged->headers, exchanged->body))) {
    return read(job, std::move(exchanged), {});
  }
  const std::size_t room = room_to_read(exchanged->headers, exchanged->body, needs_cryptography);
  offload(room, [this, job, exchanged = std::move(exchanged), held = std::move(held)]() mutable {
    read(job, std::move(exchanged), std::move(held));
  });
}

void Wire::read(const JobPtr& job, http::Exchanged&& exchanged, net::Held held) {
  std::optional<core::Answer> answer = job->sending.read(std::move(exchanged), calendar_time());
  if (!answer) return prepare_once_stored(job);
  // A reply is always taken: one that cannot have a file goes into its row.
  if (answer->decoded) static_cast<void>(spool(*folder_, *answer->decoded));
  Bytes& body = answer->decoded ? answer->decoded->message.payload.tail : answer->passed.body;
  if (body.size() >= net::Budget::worth_counting && !(answer->decoded && answer->decoded->file)) {
    body = budget_->keep({body}, body.size()).front();
  }
  // Its envelope is in memory, and so held, until the core has seen it.
  loop_.dispatch(
      [this, job, held = std::move(held)](core::Answer&& ready) {
        if (job->generation == generation_) owner_.on_answer(job->id, std::move(ready));
      },
      std::move(*answer));
}

}  // namespace rmproxy::engine
