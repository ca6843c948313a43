#include "proxy/admin/notice_book.h"

namespace rmproxy::admin {
namespace {

constexpr Duration lasting_change{1500};

}  // namespace

News NoticeBook::news_in(const Problems& present, Instant now) {
  std::map<std::string, Instant> differences;
  const auto has_lasted = [&](const std::string& id) {
    const Instant since = differs_since_.try_emplace(id, now).first->second;
    differences.emplace(id, since);
    return now >= since + lasting_change;
  };
  News news;
  for (const auto& [id, problem] : present) {
    const bool is_told = told_.contains(id);
    if (!is_told && !has_lasted(id)) continue;
    if (!is_told) news.started.emplace(id, problem);
    news.open.emplace(id, problem);
  }
  for (const auto& [id, problem] : told_) {
    if (!present.contains(id)) (has_lasted(id) ? news.stopped : news.open).emplace(id, problem);
  }
  differs_since_ = std::move(differences);
  return news;
}

}  // namespace rmproxy::admin
