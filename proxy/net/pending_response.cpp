// The hand-over between a handler's thread and its connection's.
#include "proxy/net/pending_response.h"

namespace rmproxy::net {

http::Response plain_text_response(int status, const std::string& text) {
  return {status, {{"Content-Type", "text/plain; charset=utf-8"}}, {Bytes(text + "\n")}};
}

PendingResponse::PendingResponse(std::weak_ptr<ResponseWriter> writer,
                                 std::shared_ptr<Reactor> reactor,
                                 std::shared_ptr<Connections> owner)
    : writer_(std::move(writer)), reactor_(std::move(reactor)), owner_(std::move(owner)) {}

PendingResponse::~PendingResponse() {
  if (!responded_) respond(plain_text_response(500, "the request was left without a response"));
}

void PendingResponse::respond(http::Response response) {
  std::function<void()> unused_handler;  // It may own this object, so it goes last.
  {
    const std::lock_guard lock(mutex_);
    if (std::exchange(responded_, true)) return;
    unused_handler = std::exchange(hangup_handler_, nullptr);
  }
  auto deliver = [weak = writer_, response = std::move(response)]() mutable {
    if (const auto writer = weak.lock()) writer->respond(std::move(response));
  };
  if (reactor_->is_current()) return deliver();
  reactor_->post(std::move(deliver));
}

void PendingResponse::on_hangup(std::function<void()> handler) {
  std::unique_lock lock(mutex_);
  if (responded_) return;
  hangup_handler_.swap(handler);
  const bool is_due = hung_up_;
  lock.unlock();
  if (is_due) post_hangup_handler();
}

void PendingResponse::report_hangup() {
  std::unique_lock lock(mutex_);
  hung_up_ = true;
  lock.unlock();
  post_hangup_handler();
}

void PendingResponse::post_hangup_handler() {
  std::unique_lock lock(mutex_);
  std::function<void()> handler = std::exchange(hangup_handler_, nullptr);
  lock.unlock();
  if (!handler) return;
  owner_->main_reactor()->post([self = shared_from_this(), handler = std::move(handler)] {
    std::unique_lock own_lock(self->mutex_);
    const bool is_moot = self->responded_;
    own_lock.unlock();
    if (!is_moot) self->owner_->call(*self->owner_->main_reactor(), handler);
  });
}

}  // namespace rmproxy::net
