#include "proxy/channel/posted_answers.h"

namespace rmproxy::channel {
namespace {

constexpr std::size_t most_remembered = 4096;

}  // namespace

PostedAnswers::Expectation::Expectation(PostedAnswers& all, std::string message_id)
    : all_(all), message_id_(std::move(message_id)) {
  const std::lock_guard lock(all_.mutex_);
  all_.expected_.try_emplace(message_id_);
}

PostedAnswers::Expectation::~Expectation() {
  const std::lock_guard lock(all_.mutex_);
  all_.expected_.erase(message_id_);
}

void PostedAnswers::Expectation::await(Take take) {
  std::unique_lock lock(all_.mutex_);
  all_.expected_[message_id_].take = std::move(take);
  all_.hand_over(message_id_, std::move(lock));
}

bool PostedAnswers::deliver(const std::string& relates_to, http::ReceivedResponse answer) {
  std::unique_lock lock(mutex_);
  const auto found = expected_.find(relates_to);
  if (found == expected_.end()) return false;
  found->second.answer = std::move(answer);
  hand_over(relates_to, std::move(lock));
  return true;
}

void PostedAnswers::hand_over(const std::string& message_id, std::unique_lock<std::mutex> lock) {
  Slot& slot = expected_.at(message_id);
  if (!slot.answer || !slot.take) return;
  auto [answer, take] = std::exchange(slot, {});
  lock.unlock();
  take(std::move(*answer));
}

void PostedAnswers::note_sent(const std::string& message_id, const std::string& context) {
  const std::lock_guard lock(mutex_);
  if (contexts_.insert_or_assign(message_id, context).second) sent_.push_back(message_id);
  if (sent_.size() <= most_remembered) return;
  contexts_.erase(sent_.front());
  sent_.pop_front();
}

bool PostedAnswers::note_refusal(const std::string& relates_to, const soap::Fault& fault) {
  const std::lock_guard lock(mutex_);
  const auto found = contexts_.find(relates_to);
  if (found == contexts_.end()) return false;
  if (refusals_.size() == most_remembered) refusals_.clear();  // Any that matters comes again.
  refusals_[found->second] = {.code = fault.code, .subcodes = fault.subcodes};
  return true;
}

std::optional<soap::Fault> PostedAnswers::take_refusal(const std::string& context) {
  const std::lock_guard lock(mutex_);
  auto entry = refusals_.extract(context);
  return entry ? std::optional(std::move(entry.mapped())) : std::nullopt;
}

}  // namespace rmproxy::channel
