// Posts a notice to [notify] url when something starts or stops needing attention.
//
// Promise: notices go one at a time, and each is repeated unchanged until it gets a 2xx. In a
//          cluster only the oldest node that answers posts; the others keep a copy of what it has
//          told, and go on from there.
// Threads: the main loop.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "base/backoff.h"
#include "proxy/admin/cluster_api.h"
#include "proxy/admin/notice_book.h"
#include "proxy/net/client.h"

namespace rmproxy::admin {

class Notifier {
 public:
  Notifier(net::Loop& loop, engine::Runner& runner, Api& api, const Options& options);

  void configure(const NotifyOptions& options);
  void speak_for(ClusterApi& cluster);

 private:
  struct Notice {
    std::string body;
    Problems open;
  };

  void look_later();
  void look();
  void on_survey(const NodeAnswers& answers);
  void consider(const boost::json::object& status);
  void post();
  void on_answer(const http::Exchanged& answer);
  void note_told(Problems open);
  void forget_notice();

  net::Loop& loop_;
  engine::Runner& runner_;
  Api& api_;
  ClusterApi* cluster_ = nullptr;
  const std::filesystem::path book_file_;  // So that a restart repeats nothing and misses no end.
  NotifyOptions options_;
  std::shared_ptr<const http::Transport> transport_;

  NoticeBook book_;
  bool is_speaker_ = true;
  std::optional<Notice> notice_;  // Not yet taken.
  bool is_posting_ = false;
  Backoff backoff_;
  Instant retry_at_{};
  net::Timer timer_;
  net::Client client_;
};

}  // namespace rmproxy::admin
