#include "proxy/engine/inquiries.h"

namespace rmproxy::engine {

void Inquiries::ask(InquiryPtr inquiry, std::function<void()> then) {
  loop_.dispatch([this, inquiry = std::move(inquiry), then = std::move(then)]() mutable {
    const auto [entry, is_new] = under_way_.try_emplace(inquiry);
    if (then) entry->second.push_back(std::move(then));
    if (is_new) send(inquiry);
  });
}

void Inquiries::send(const InquiryPtr& inquiry) {
  constexpr std::size_t largest_answer = 1 << 20;
  if (!client_) client_.emplace(loop_, net::ClientOptions{.max_body_size = largest_answer});
  const auto done = [this, inquiry](http::Exchanged exchanged) {
    loop_.post([this, inquiry, exchanged = std::move(exchanged)] { read(inquiry, exchanged); });
  };
  Result<http::Request> request = inquiry->request(clock_());
  if (!request) return done(http::Failure{.cause = request.error().message});
  client_->send(std::move(*request), done);
}

void Inquiries::read(const InquiryPtr& inquiry, const http::Exchanged& exchanged) {
  if (!inquiry->read(exchanged, clock_())) return send(inquiry);
  const auto ended = under_way_.extract(inquiry);
  for (const auto& then : ended.mapped()) then();
}

}  // namespace rmproxy::engine
