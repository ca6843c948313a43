// Finds out whether a service is there, by a GET, which no SOAP service acts on.
#pragma once

#include <functional>
#include <vector>

#include "base/backoff.h"
#include "proxy/core/egress/outbox.h"

namespace rmproxy::core {

class Probe final : public Actor {
 public:
  // `on_news` is called after each answer.
  Probe(Runtime& runtime, Outbox& outbox, std::function<void(bool has_returned)> on_news)
      : Actor(runtime.scheduler),
        runtime_(runtime),
        outbox_(outbox),
        on_news_(std::move(on_news)) {}

  Presence presence() const { return misleads_ ? Presence::up : presence_; }
  bool is_deciding() const { return !asking_.empty() || !asked_.empty(); }

  Instant due() const { return due_; }

  struct Question {
    Transmission request;
    Duration longest_pause{};  // Before it is asked again.
  };
  // `use`, if set, is told whether a request that is made from now on shows the service to be down.
  void ask(Question question, std::function<void(bool is_down)> use);
  // Messages wait for the service, so it is asked again if it was absent.
  void keep_watch();
  // The service has answered a message.
  void on_sign_of_life();
  void forget_absence() { presence_ = Presence::up; }

 private:
  void advance() override;
  void on_answer(const Answer& answer);

  Runtime& runtime_;
  Outbox& outbox_;
  std::function<void(bool)> on_news_;
  Question question_;
  std::vector<std::function<void(bool)>> asking_;  // For the next request.
  std::vector<std::function<void(bool)>> asked_;   // For the one that is on its way.
  Presence presence_ = Presence::up;
  bool in_flight_ = false;
  bool is_watched_ = false;
  bool is_contradicted_ = false;  // A message was answered after it found the service absent.
  bool misleads_ = false;         // And it then found the service absent again.
  Backoff backoff_;
  Instant due_{};
};

}  // namespace rmproxy::core
