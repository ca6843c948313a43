#include "proxy/admin/notifier.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fstream>

#include "base/digests.h"
#include "base/log.h"
#include "proxy/admin/attention.h"

namespace rmproxy::admin {
namespace {

constexpr Duration look_period{1000};
constexpr Duration notice_timeout{10'000};
constexpr Duration longest_wait_to_retry{30'000};
constexpr std::size_t largest_answer = 1 << 20;
constexpr std::size_t most_lines = 20;

Problems read_book(const std::filesystem::path& file) {
  try {
    std::ifstream in(file);
    return problems_from(boost::json::parse(in));
  } catch (const std::exception&) {
    return {};  // All that is open is then told again.
  }
}

// For a chat, which shows nothing else.
std::string chat_text_of(const News& news, std::string_view url) {
  std::string text = fmt::format("rmproxy at {}", url);
  std::size_t lines = 0;
  for (const auto& [label, problems] :
       {std::pair("Needs attention", &news.started), std::pair("Over", &news.stopped)}) {
    for (const auto& [id, problem] : *problems) {
      if (++lines <= most_lines) text += fmt::format("\n{}: {}", label, problem.text);
    }
  }
  if (lines > most_lines) text += fmt::format("\nand {} more", lines - most_lines);
  return text;
}

std::string notice_of(const News& news, const boost::json::object& status) {
  return boost::json::serialize(
      boost::json::object{{"id", to_hex(random_bytes(16))},
                          {"at", status.at("now")},
                          {"proxy", status.at("url")},
                          {"text", chat_text_of(news, status.at("url").as_string())},
                          {"started", to_json(news.started)},
                          {"stopped", to_json(news.stopped)},
                          {"open", to_json(news.open)}});
}

// The cause of a failure is left out, as it may quote the URL.
std::string why_not_taken(const http::Exchanged& answer) {
  if (answer) return fmt::format("it answered HTTP {}", answer->status);
  return answer.error().kind == http::Failure::Kind::not_sent
             ? "it cannot be reached, or its certificate is not trusted"
             : "it gave no answer";
}

}  // namespace

Notifier::Notifier(net::Loop& loop, engine::Runner& runner, Api& api, const Options& options)
    : loop_(loop),
      runner_(runner),
      api_(api),
      book_file_(options.store_path / "notified.json"),
      timer_(loop),
      client_(loop, {.max_body_size = largest_answer}) {
  book_.note_told(read_book(book_file_));
  configure(options.notify);
  loop_.post([this] { look_later(); });
}

void Notifier::configure(const NotifyOptions& options) {
  options_ = options;
  transport_ = std::make_shared<const http::Transport>(options.transport);
  backoff_.reset();
  retry_at_ = {};
  if (!options_.url) forget_notice();
  api_.note_notified(options_.url ? std::optional(book_.told()) : std::nullopt);
}

void Notifier::speak_for(ClusterApi& cluster) {
  cluster_ = &cluster;
  is_speaker_ = false;
}

void Notifier::look_later() {
  timer_.set(look_period, [this] { look(); });
}

void Notifier::look() {
  if (options_.url && cluster_ != nullptr && cluster_->is_member()) {
    return cluster_->survey([this](const NodeAnswers& answers) {
      try {
        on_survey(answers);
      } catch (const std::exception&) {
        log::warning({}, "no notice can be made, as the nodes do not all run the same version");
      }
      look_later();
    });
  }
  if (options_.url) consider(api_.status_json());
  look_later();
}

void Notifier::on_survey(const NodeAnswers& answers) {
  if (!options_.url || !answers.front().is_success()) return;
  const NodeAnswer* speaker = &answers.front();
  boost::json::value told;
  for (const NodeAnswer& answer : answers) {
    if (!answer.is_success() || answer.node.epoch >= speaker->node.epoch) continue;
    boost::json::value theirs = boost::json::parse(join(answer.response->body)).at("notified");
    if (theirs.is_null()) continue;  // It has no [notify] url.
    speaker = &answer;
    told = std::move(theirs);
  }
  is_speaker_ = speaker == &answers.front();
  if (is_speaker_) return consider(merge_status(answers));
  forget_notice();
  note_told(problems_from(told));
}

void Notifier::consider(const boost::json::object& status) {
  if (status.at("stopping").as_bool()) return;
  News news = book_.news_in(problems_in(status, book_.told()), runner_.now());
  if (!is_speaker_) {
    // Cut off from the database, it takes it that the node which spoke last tells the same.
    if (!news.is_empty()) note_told(std::move(news.open));
    return;
  }
  if (is_posting_) return;
  if (!notice_ && !news.is_empty()) notice_ = Notice{notice_of(news, status), std::move(news.open)};
  if (notice_ && runner_.now() >= retry_at_) post();
}

void Notifier::post() {
  http::Request request{.url = options_.url,
                        .transport = transport_,
                        .headers = {{"Content-Type", "application/json"}},
                        .body = {Bytes(std::string(notice_->body))},
                        .timeout = notice_timeout};
  if (!options_.bearer_token.empty()) {
    request.headers.push_back({"Authorization", "Bearer " + options_.bearer_token});
  }
  is_posting_ = true;
  client_.send(std::move(request), [this](http::Exchanged answer) {
    loop_.post([this, answer = std::move(answer)] { on_answer(answer); });
  });
}

void Notifier::on_answer(const http::Exchanged& answer) {
  is_posting_ = false;
  if (!notice_) return;
  if (answer && answer->status / 100 == 2) {
    note_told(std::move(notice_->open));
    return forget_notice();
  }
  const std::string cause = why_not_taken(answer);
  log::warning({}, "[notify] url has not taken a notice, which is sent again: {}", cause);
  api_.note_notice_failure(cause);
  retry_at_ = backoff_.fail(runner_.now(), longest_wait_to_retry);
}

void Notifier::note_told(Problems open) {
  const boost::json::array list = to_json(open);
  if (list == to_json(book_.told())) return;
  std::ofstream(book_file_) << boost::json::serialize(list) << '\n';
  book_.note_told(std::move(open));
  api_.note_notified(book_.told());
}

void Notifier::forget_notice() {
  notice_.reset();
  backoff_.reset();
  retry_at_ = {};
  api_.note_notice_failure({});
}

}  // namespace rmproxy::admin
