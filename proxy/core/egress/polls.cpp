#include "proxy/core/egress/polls.h"

#include "proxy/core/runtime/callers.h"
#include "proxy/core/runtime/passed_headers.h"

namespace rmproxy::core {
namespace {

constexpr Duration slowest_poll{2000};

}  // namespace

class Polls::Poll final : public Actor {
 public:
  Poll(Polls& all, store::Poll record)
      : Actor(all.runtime_.scheduler),
        all_(all),
        runtime_(all.runtime_),
        endpoint_(runtime_.endpoint(record.endpoint)),
        record_(std::move(record)) {}

  const std::string& address() const { return record_.address; }

  // Something was sent, so an answer may soon be there.
  void expect_answer() {
    const Policy& policy = endpoint_.policy();
    const Instant now = runtime_.now();
    wanted_until_ = now + policy.acknowledgement_interval + policy.base_retransmission_interval;
    pace_.reset();
    due_ = std::min(due_, pace_.retry_at(now, slowest_poll));
    wake();
  }

 private:
  bool is_wanted() const {
    using store::State;
    return runtime_.now() < wanted_until_ || endpoint_.count(State::awaiting_reply) > 0 ||
           endpoint_.count(State::unacknowledged) > 0 || endpoint_.count(State::sending) > 0;
  }

  void advance() override {
    if (in_flight_ || ended_ || runtime_.stopping || endpoint_.leaving ||
        !endpoint_.is_configured())
      return;
    if (!is_wanted()) {
      ended_ = true;
      runtime_.batcher.write(store::Erase<store::Poll>{record_.id});
      all_.polls_.erase({record_.endpoint, std::string(identity_of(record_.caller))});
    } else if (runtime_.now() < due_) {
      wake_by(due_);
    } else if (!endpoint_.service || endpoint_.service->has_turn(*this, Errand::call)) {
      ask();
    }
  }

  void ask() {
    const rm::Dialect dialect{.soap = static_cast<soap::Version>(record_.soap_version),
                              .addressing = static_cast<AddressingVersion>(record_.addressing)};
    Outgoing poll = control_message(dialect, {.body = rm::MakeConnection{record_.address}});
    poll.message_id = runtime_.ids.random_urn();
    poll.headers = record_.http_headers;
    in_flight_ = true;
    const Turn turn =
        endpoint_.service ? endpoint_.service->begin(endpoint_, Errand::call, false) : Turn{};
    all_.outbox_.send(
        endpoint_, record_.caller,
        {.message = std::move(poll), .on_answer = [self = share(this), turn](Answer&& answer) {
           turn.end(answer);
           self->on_answer(std::move(answer));
         }});
  }

  void on_answer(Answer&& answer) {
    in_flight_ = false;
    wake();
    // A fault is a message from the queue only if it says that it is one.
    const bool fetched = answer.decoded && (!answer.decoded->message.fault ||
                                            answer.decoded->content.message_pending.has_value());
    if (!fetched) {
      if (!answer.outcome.is_taken()) {
        endpoint_.note_error(runtime_.now(), {}, "polling failed: " + answer.outcome.cause);
      }
      due_ = pace_.fail(runtime_.now(), slowest_poll);
      return;
    }
    pace_.reset();
    const bool more = answer.decoded->content.message_pending.value_or(false);
    due_ = more ? runtime_.now() : pace_.retry_at(runtime_.now(), slowest_poll);
    runtime_.inbox.push_back({.endpoint = record_.endpoint,
                              .side = Side::target,
                              .from_target = true,
                              .outcome = std::move(answer.outcome),
                              .decoded = std::move(*answer.decoded)});
  }

  Polls& all_;
  Runtime& runtime_;
  Endpoint& endpoint_;
  store::Poll record_;
  Instant wanted_until_{};
  Instant due_ = never;
  Backoff pace_;
  bool in_flight_ = false;
  bool ended_ = false;
};

void Polls::restore(store::Poll record) {
  std::shared_ptr<Poll>& poll = polls_[{record.endpoint, std::string(identity_of(record.caller))}];
  poll = std::make_shared<Poll>(*this, std::move(record));
  poll->expect_answer();
}

std::string Polls::return_address(Endpoint& endpoint, const ReturnAddress& wanted,
                                  const std::string& caller, const rm::Dialect& dialect,
                                  std::string_view http_headers) {
  if (wanted.kind == ReturnAddress::Kind::callback) return wanted.url;
  if (wanted.kind == ReturnAddress::Kind::anonymous) {
    return std::string(soap::anonymous_address(dialect.addressing));
  }
  const std::pair key(endpoint.name(), std::string(identity_of(caller)));
  if (!polls_.contains(key)) {
    // The name is the same each time, so a queue that we stopped polling can be taken up again.
    const std::string name = runtime_.ids.pseudonym("queue " + endpoint.name() + '\n' + key.second);
    store::Poll record{.id = runtime_.ids.next<store::PollId>(),
                       .endpoint = endpoint.name(),
                       .caller = caller,
                       .address = std::string(soap::mailbox_prefix) + as_uuid(name),
                       .soap_version = static_cast<int>(dialect.soap),
                       .addressing = static_cast<int>(dialect.addressing),
                       .http_headers = sequence_headers(http_headers)};
    runtime_.batcher.write(std::make_shared<const store::Poll>(record));
    restore(std::move(record));
  }
  Poll& poll = *polls_.at(key);
  poll.expect_answer();
  return poll.address();
}

void Polls::wake_all() {
  for (const auto& [key, poll] : polls_) poll->wake();
}

void Polls::forget(const Endpoint& endpoint) {
  std::erase_if(polls_, [&](const auto& entry) { return entry.first.first == endpoint.name(); });
}

}  // namespace rmproxy::core
