#include "proxy/core/egress/response_queues.h"

#include <algorithm>

#include "proxy/core/runtime/callers.h"
#include "proxy/core/source/lanes.h"

namespace rmproxy::core {
namespace {

// Responses to control messages that nobody fetches are not worth more memory than this.
constexpr std::size_t max_unwatched_messages = 256;

void report_not_sent(const Dispatch& dispatch, const char* cause) {
  if (dispatch.on_answer) dispatch.on_answer({.failure = http::Failure{.cause = cause}});
}

}  // namespace

class ResponseQueues::Mailbox final : public Actor {
 public:
  Mailbox(Context& context, Key key)
      : Actor(context.scheduler), context_(context), key_(std::move(key)) {
    keep_alive();
  }

  void keep_alive() {
    expires_at_ = context_.now() + context_.settings.retention.idle_response_queue;
  }

  const std::string& owner() const { return std::get<2>(key_); }

  std::deque<Dispatch> waiting;

 private:
  void advance() override {
    if (!waiting.empty() && context_.now() < expires_at_) {
      wake_by(expires_at_);
      return;
    }
    context_.mailboxes->mailboxes_.erase(key_);
    if (waiting.empty()) return;
    const auto& [endpoint, address, caller] = key_;
    constexpr const char* cause =
        "nobody polled its response queue within retention.idle_response_queue";
    for (const Dispatch& dispatch : std::exchange(waiting, {})) report_not_sent(dispatch, cause);
    for (Lane* lane : context_.lanes->callbacks_to(endpoint, caller, address)) lane->expire(cause);
  }

  Context& context_;
  Key key_;
  Instant expires_at_;
};

bool ResponseQueues::has_room_for(const Endpoint& endpoint, const std::string& caller,
                             const std::string& address) const {
  return mailboxes_.size() < context_.settings.limits.max_sequences ||
         soap::kind_of(address) != soap::AddressKind::mailbox ||
         mailboxes_.contains({endpoint.name(), address, caller});
}

void ResponseQueues::deposit(const Endpoint& endpoint, const std::string& caller, Dispatch&& dispatch) {
  // Nobody sends this one again, but its partner will repeat the request.
  if (!dispatch.on_answer && !has_room_for(endpoint, caller, dispatch.message.to.address)) return;
  Key key{endpoint.name(), dispatch.message.to.address, caller};
  std::shared_ptr<Mailbox>& mailbox = mailboxes_[key];
  if (!mailbox) mailbox = std::make_shared<Mailbox>(context_, std::move(key));
  if (dispatch.on_answer || mailbox->waiting.size() < max_unwatched_messages) {
    mailbox->waiting.push_back(std::move(dispatch));
  }
  mailbox->wake();
}

ResponseQueues::Mailbox* ResponseQueues::find_filled(const Endpoint& endpoint, const std::string& caller,
                                           const std::string& address) const {
  const auto end = mailboxes_.lower_bound({endpoint.name(), address + '\0', {}});
  for (auto entry = mailboxes_.lower_bound({endpoint.name(), address, {}}); entry != end; ++entry) {
    Mailbox& mailbox = *entry->second;
    if (!mailbox.waiting.empty() && may_be_same_caller(mailbox.owner(), caller)) return &mailbox;
  }
  return nullptr;
}

void ResponseQueues::poll(const Endpoint& endpoint, const std::string& caller,
                     const std::string& address, ExchangeId exchange) {
  while (Mailbox* found = find_filled(endpoint, caller, address)) {
    Mailbox& mailbox = *found;
    mailbox.keep_alive();
    mailbox.wake();
    Dispatch dispatch = std::move(mailbox.waiting.front());
    mailbox.waiting.pop_front();
    if (dispatch.on_departure && !dispatch.on_departure()) {
      report_not_sent(dispatch, "it was taken back");
      continue;
    }

    dispatch.message.content.message_pending =
        find_filled(endpoint, caller, address) != nullptr ||
        std::ranges::any_of(context_.lanes->callbacks_to(endpoint.name(), mailbox.owner(), address),
                            &Lane::has_waiting);
    dispatch.message.status = 200;  // Also for a fault, which is not the poll's.
    context_.courier->respond(exchange, std::move(dispatch.message));
    if (dispatch.on_answer) {
      context_.batcher.then([on_answer = std::move(dispatch.on_answer)] {
        on_answer({.response = {.status = 202}});
      });
    }
    return;
  }
  context_.courier->respond(exchange, accepted());
}

void ResponseQueues::forget(const Endpoint& endpoint) {
  std::erase_if(mailboxes_,
                [&](const auto& entry) { return std::get<0>(entry.first) == endpoint.name(); });
}

}  // namespace rmproxy::core
