// What a duplex target posts about security. Such a target answers every request with an empty 202,
// so a context is granted, and a message refused, by a request to our callback address.
//
// Promise: nothing here is believed. An answer is verified by the transmission that awaits it.
// Threads: any.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>

#include "base/http.h"
#include "proxy/soap/fault.h"

namespace rmproxy::channel {

class PostedAnswers {
 public:
  using Take = std::function<void(http::ReceivedResponse)>;

  // Of the answer to one request. It begins before that is sent, as the answer may beat the 202.
  class Expectation {
   public:
    Expectation(PostedAnswers& all, std::string message_id);
    Expectation(const Expectation&) = delete;
    Expectation& operator=(const Expectation&) = delete;
    ~Expectation();

    void await(Take take);  // It runs at most once, on any thread.

   private:
    PostedAnswers& all_;
    const std::string message_id_;
  };

  // False if no such answer is expected.
  bool deliver(const std::string& relates_to, http::ReceivedResponse answer);

  // A refusal names only its message, so the latest messages' contexts are remembered.
  void note_sent(const std::string& message_id, const std::string& context);
  // False if it is about none of them.
  bool note_refusal(const std::string& relates_to, const soap::Fault& fault);
  std::optional<soap::Fault> take_refusal(const std::string& context);

 private:
  struct Slot {
    std::optional<http::ReceivedResponse> answer;
    Take take;
  };

  void hand_over(const std::string& message_id, std::unique_lock<std::mutex> lock);

  std::mutex mutex_;
  std::map<std::string, Slot> expected_;
  std::map<std::string, std::string> contexts_;  // By MessageID.
  std::deque<std::string> sent_;                 // Its keys, oldest first.
  std::map<std::string, soap::Fault> refusals_;  // By context.
};

}  // namespace rmproxy::channel
