#include "proxy/core/egress/target.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "proxy/core/egress/service.h"

namespace rmproxy::core {
namespace {

constexpr Duration shortest_shared_wait{1000};
// A timer that is this late costs the rate nothing.
constexpr double rate_tolerance_ms = 5;

template <typename Value, typename Make>
std::shared_ptr<Value> find_or_make(std::map<std::string, std::weak_ptr<Value>>& known,
                                    const std::string& key, const Make& make) {
  if (std::shared_ptr<Value> found = known[key].lock()) return found;
  std::shared_ptr<Value> made = make();
  known[key] = made;
  if (std::has_single_bit(known.size())) {
    std::erase_if(known, [](const auto& entry) { return entry.second.expired(); });
  }
  return made;
}

}  // namespace

void Target::configure(const Limits& limits) {
  if (limits.max_rate != limits_.max_rate) next_message_ms_ = 0;
  limits_ = limits;
  retry_now();
}

// With another certificate or outbound proxy, one URL may well fare differently.
std::shared_ptr<Service> Target::service_at(const Url& url, const http::Transport* transport) {
  const http::Transport way = transport != nullptr ? *transport : http::Transport{};
  const std::string key =
      fmt::format("{} {}\n{}\n{} {}", url.target, way.ca_file, way.certificate_file,
                  way.proxy ? way.proxy->text : "", way.proxy_authorization);
  return find_or_make(services_, key,
                      [&] { return std::make_shared<Service>(context_, share(this)); });
}

Instant Target::turn_at(Service& service, Errand errand) const {
  if (errand == Errand::repair) return service.turn_at(errand);
  // One service that hangs must leave room for the others.
  const std::size_t share = services_.size() > 1 ? most() - (most() + 6) / 8 : most();
  if (in_flight_ >= most() + written_off_ || service.in_flight() >= share + written_off_) {
    return never;
  }
  return std::max(service.turn_at(errand),
                  Instant(Duration(static_cast<Duration::rep>(next_message_ms_))));
}

bool Target::has_turn(Actor& asker, Service& service, Errand errand) {
  Line& line = service.line(errand);
  const bool is_invited = invited_ == &asker;
  const bool is_next =
      is_invited || errand == Errand::repair || (invited_ == nullptr && line.actors.empty());
  if (is_next && turn_at(service, errand) <= context_.now()) {
    if (is_invited) invited_ = nullptr;
    return true;
  }
  if (!line.members.insert(asker.weak_from_this()).second) return false;
  if (line.actors.empty()) add_line({service.weak_from_this(), errand});
  line.actors.push_back(asker.weak_from_this());
  wake();
  return false;
}

// Connections that a firewall has silenced would keep out new callers for as long as late replies
// are awaited. A limit that the user has set may protect the service, and so stays strict.
void Target::write_off_overdue() {
  if (limits_.max_in_flight || written_off_ > 0 || in_flight_ == 0) return;
  if (context_.now() < all_overdue_at_) return wake_by(all_overdue_at_);
  written_off_ = in_flight_;
  written_off_at_ = context_.now();
}

// Invites one, and is woken behind it, so that it sees what that one has made of its turn.
void Target::advance() {
  invited_ = nullptr;
  if (!lines_.empty()) write_off_overdue();
  if (in_flight_ >= most() + written_off_ && repair_lines_ == 0) return;
  for (std::size_t left = lines_.size(); left > 0 && invited_ == nullptr; --left) {
    const Waiting waiting = std::move(lines_.front());
    lines_.pop_front();
    repair_lines_ -= waiting.errand == Errand::repair ? 1 : 0;
    const std::shared_ptr<Service> service = waiting.service.lock();
    if (!service) continue;
    Line& line = service->line(waiting.errand);
    if (const Instant due = turn_at(*service, waiting.errand); due > context_.now()) {
      wake_by(due);
    } else {
      const std::shared_ptr<Actor> actor = line.actors.front().lock();
      line.members.erase(line.actors.front());
      line.actors.pop_front();
      invited_ = actor.get();
      if (actor) actor->wake();
      wake();
    }
    if (!line.actors.empty()) add_line(waiting);
  }
}

void Target::add_line(const Waiting& waiting) {
  lines_.push_back(waiting);
  repair_lines_ += waiting.errand == Errand::repair ? 1 : 0;
}

void Target::on_sent(bool is_message, Instant overdue_at) {
  all_overdue_at_ = in_flight_ == 0 ? overdue_at : std::max(all_overdue_at_, overdue_at);
  ++in_flight_;
  if (!is_message || limits_.max_rate == 0) return;
  const auto now = static_cast<double>(context_.now().time_since_epoch().count());
  next_message_ms_ = std::max(next_message_ms_, now - rate_tolerance_ms) + 1000 / limits_.max_rate;
}

void Target::on_answer(Instant began_at, bool had_waiters) {
  const bool was_full = in_flight_-- >= most();
  if (written_off_ > 0 && began_at < written_off_at_) --written_off_;
  if (had_waiters || (was_full && !lines_.empty())) wake();
}

// The failing services take turns at the retries, so with many the retries must be closer.
Duration Target::shared_among_failing(Duration wait) const {
  return std::max(wait / std::max(failing_services_, 1), std::min(wait, shortest_shared_wait));
}

void Target::on_retry(Duration longest_wait) {
  retry_at_ = backoff_.retry_at(context_.now(), shared_among_failing(longest_wait));
}

void Target::on_failure(bool was_retry, Duration longest_wait) {
  // Exchanges that fail together count as one failure.
  if (!was_retry && context_.now() < retry_at_) return;
  retry_at_ = backoff_.fail(context_.now(), shared_among_failing(longest_wait));
}

void Target::retry_now() {
  backoff_.reset();
  retry_at_ = {};
  wake();
}

std::shared_ptr<Target> Targets::target_of(const Url& url) {
  return find_or_make(targets_, fmt::format("{} {} {}", url.tls, url.host, url.port),
                      [this] { return std::make_shared<Target>(context_); });
}

std::shared_ptr<Service> Targets::service_at(std::string_view address, const Endpoint& endpoint) {
  if (address.empty() || soap::kind_of(address) != soap::AddressKind::url) return nullptr;
  const Result<Url> url = Url::parse(address);
  return url ? target_of(*url)->service_at(*url, endpoint.settings().transport.get()) : nullptr;
}

void Targets::configure() {
  std::map<std::shared_ptr<Target>, Target::Limits> wishes;
  for (auto& [name, endpoint] : context_.endpoints) {
    const EndpointSettings& settings = endpoint.settings();
    if (!endpoint.is_configured() || !settings.target) {
      endpoint.service.reset();
      continue;
    }
    const std::shared_ptr<Target> target = target_of(*settings.target);
    endpoint.service = target->service_at(*settings.target, settings.transport.get());
    auto& [max_in_flight, max_rate] = wishes[target];
    if (settings.sets_max_in_flight) {
      max_in_flight = std::min(settings.max_in_flight, max_in_flight.value_or(SIZE_MAX));
    }
    if (settings.max_rate > 0 && (max_rate == 0 || settings.max_rate < max_rate)) {
      max_rate = settings.max_rate;
    }
  }
  for (const auto& [key, known] : targets_) {
    if (const std::shared_ptr<Target> target = known.lock()) target->configure(wishes[target]);
  }
}

}  // namespace rmproxy::core
