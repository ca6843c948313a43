// A record's id is "used EXPIRY DIGEST", and its value "USER;NONCE;MESSAGE;REPEATS;".
#include "proxy/channel/replays.h"

#include <fmt/core.h>

#include "base/base64.h"
#include "base/digests.h"
#include "base/text.h"

namespace rmproxy::channel {
namespace {

constexpr std::string_view id_prefix = "used ";

std::string ids_from(Instant expiry) {
  return fmt::format("{}{:015}", id_prefix, expiry.time_since_epoch().count());
}

}  // namespace

std::optional<soap::Fault> Replays::check(const std::string& endpoint,
                                          const security::NonceUse& use, bool could_do_harm,
                                          Instant now) {
  std::optional<soap::Fault> fault = nonces_.check(use, now);
  if (fault || !could_do_harm) return fault;
  store::SecurityRecord record{
      .id = ids_from(use.good_until) + ' ' + digest_of(fingerprint({use.user, use.nonce})),
      .endpoint = endpoint,
      .value = fmt::format("{};{};{};{};", to_base64(use.user), to_base64(use.nonce),
                           to_base64(use.message), to_base64(std::to_string(use.repeats))),
      .expires_at = use.good_until};
  const std::lock_guard lock(mutex_);
  if (endpoints_by_id_.emplace(record.id, endpoint).second) unsaved_.add(std::move(record));
  return std::nullopt;
}

void Replays::restore(const store::SecurityRecord& record) {
  if (!record.id.starts_with(id_prefix)) return;
  const std::lock_guard lock(mutex_);
  if (!endpoints_by_id_.emplace(record.id, record.endpoint).second) return;
  std::vector<std::string> fields;
  for_each_piece(record.value, ';',
                 [&](auto field) { fields.push_back(from_base64(field).value_or("")); });
  fields.resize(4);
  nonces_.check({fields[0], fields[1], fields[2],
                 parse_integer<std::uint32_t>(fields[3]).value_or(0), record.expires_at},
                Instant::min());
}

void Replays::expire(Instant now, const Owns& owns) {
  const std::lock_guard lock(mutex_);
  const auto end = endpoints_by_id_.lower_bound(ids_from(now));
  for (auto entry = endpoints_by_id_.begin(); entry != end; entry = endpoints_by_id_.erase(entry)) {
    if (owns(entry->second)) unsaved_.add(store::Erase<store::SecurityRecord>{entry->first});
  }
}

}  // namespace rmproxy::channel
