#include "proxy/core/egress/targets.h"

#include <fmt/core.h>

#include <bit>

namespace rmproxy::core {
namespace {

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

std::string target_key(const Url& url) {
  return fmt::format("{} {} {}", url.tls, url.host, url.port);
}

}  // namespace

std::shared_ptr<Target> Targets::target_of(const Url& url) {
  return find_or_make(targets_, target_key(url),
                      [this] { return std::make_shared<Target>(runtime_); });
}

// With another certificate or outbound proxy, one URL may well fare differently.
std::shared_ptr<Service> Targets::service_at(const Url& url, const Endpoint& endpoint) {
  const auto& transport = endpoint.settings().transport;
  const http::Transport way = transport ? *transport : http::Transport{};
  const std::string key =
      fmt::format("{} {} {}\n{}\n{} {}", target_key(url), url.target, way.ca_file,
                  way.certificate_file, way.proxy ? way.proxy->text : "", way.proxy_authorization);
  return find_or_make(services_, key,
                      [&] { return std::make_shared<Service>(runtime_, outbox_, target_of(url)); });
}

std::shared_ptr<Service> Targets::service_at(std::string_view address, const Endpoint& endpoint) {
  if (address.empty() || soap::kind_of(address) != soap::AddressKind::url) return nullptr;
  const Result<Url> url = Url::parse(address);
  return url ? service_at(*url, endpoint) : nullptr;
}

void Targets::configure() {
  std::map<std::shared_ptr<Target>, Target::Limits> wishes;
  for (auto& [name, endpoint] : runtime_.endpoints) {
    const EndpointSettings& settings = endpoint.settings();
    if (!endpoint.is_configured() || !settings.target) {
      endpoint.service.reset();
      continue;
    }
    endpoint.service = service_at(*settings.target, endpoint);
    auto& [max_in_flight, max_rate] = wishes[target_of(*settings.target)];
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
