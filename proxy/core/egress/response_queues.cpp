#include "proxy/core/egress/response_queues.h"

#include <algorithm>
#include <deque>

namespace rmproxy::core {
namespace {

// Responses to control messages that nobody fetches are not worth more memory than this.
constexpr std::size_t max_unwatched_messages = 256;

void report_not_sent(const Dispatch& dispatch, const char* cause) {
  if (!dispatch.on_answer) return;
  dispatch.on_answer({Contact::not_sent, {.kind = Outcome::Kind::not_taken, .cause = cause}});
}

}  // namespace

class ResponseQueues::Queue final : public Actor {
 public:
  Queue(ResponseQueues& all, Key key)
      : Actor(all.runtime_.scheduler), key(std::move(key)), all_(all) {
    keep_alive();
  }

  void keep_alive() {
    expires_at_ = all_.runtime_.now() + all_.runtime_.settings.retention.idle_response_queue;
  }

  std::deque<Dispatch>::iterator first_for(ShownContext context) {
    return std::ranges::find_if(waiting, [&](const Dispatch& dispatch) {
      return may_reach(context, dispatch.message.context);
    });
  }

  const Key key;
  std::deque<Dispatch> waiting;

 private:
  void advance() override {
    if (!waiting.empty() && all_.runtime_.now() < expires_at_) return wake_by(expires_at_);
    all_.queues_.erase(key);
    if (waiting.empty()) return;
    constexpr const char* cause =
        "nobody polled its response queue within retention.idle_response_queue";
    for (const Dispatch& dispatch : std::exchange(waiting, {})) report_not_sent(dispatch, cause);
    all_.senders_.expire(key, cause);
  }

  ResponseQueues& all_;
  Instant expires_at_;
};

bool ResponseQueues::has_room_for(const Endpoint& endpoint, const std::string& caller,
                                  const std::string& address) const {
  return queues_.size() < runtime_.settings.limits.max_sequences ||
         soap::kind_of(address) != soap::AddressKind::mailbox ||
         queues_.contains({endpoint.name(), address, caller});
}

void ResponseQueues::deposit(const Endpoint& endpoint, const std::string& caller,
                             Dispatch&& dispatch) {
  // Nobody sends this one again, but its partner will repeat the request.
  if (!dispatch.on_answer && !has_room_for(endpoint, caller, dispatch.message.to.address)) return;
  Key key{endpoint.name(), dispatch.message.to.address, caller};
  std::shared_ptr<Queue>& queue = queues_[key];
  if (!queue) queue = std::make_shared<Queue>(*this, std::move(key));
  if (dispatch.on_answer || queue->waiting.size() < max_unwatched_messages) {
    queue->waiting.push_back(std::move(dispatch));
  }
  queue->wake();
}

ResponseQueues::Queue* ResponseQueues::find_filled(const Endpoint& endpoint,
                                                   const std::string& caller,
                                                   const std::string& address,
                                                   ShownContext context) const {
  const auto end = queues_.lower_bound({endpoint.name(), address + '\0', {}});
  for (auto entry = queues_.lower_bound({endpoint.name(), address, {}}); entry != end; ++entry) {
    Queue& queue = *entry->second;
    if (may_be_same_caller(std::get<2>(queue.key), caller) &&
        queue.first_for(context) != queue.waiting.end()) {
      return &queue;
    }
  }
  return nullptr;
}

std::optional<Dispatch> ResponseQueues::take(const Endpoint& endpoint, const std::string& caller,
                                             const std::string& address, ShownContext context) {
  while (Queue* queue = find_filled(endpoint, caller, address, context)) {
    queue->keep_alive();
    queue->wake();
    const auto first = queue->first_for(context);
    Dispatch dispatch = std::move(*first);
    queue->waiting.erase(first);
    if (!dispatch.on_departure || dispatch.on_departure()) {
      dispatch.message.content.message_pending =
          find_filled(endpoint, caller, address, context) != nullptr ||
          senders_.have_more(queue->key);
      return dispatch;
    }
    report_not_sent(dispatch, "it was taken back");
  }
  return std::nullopt;
}

void ResponseQueues::forget(const Endpoint& endpoint) {
  std::erase_if(queues_,
                [&](const auto& entry) { return std::get<0>(entry.first) == endpoint.name(); });
}

}  // namespace rmproxy::core
