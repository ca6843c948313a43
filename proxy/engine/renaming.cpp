#include "proxy/engine/renaming.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <vector>

#include "base/digests.h"
#include "base/url_path.h"

namespace rmproxy::engine {
namespace {

using core::EndpointSettings;

bool is_same_place(const Registration& one, const Registration& other) {
  return one.path == other.path && one.target == other.target;
}

bool is_same_path(const Registration& one, const Registration& other) {
  return !one.path.empty() && one.path == other.path;
}

// A listener is not among them: it follows the endpoint whose callbacks it takes.
std::vector<const EndpointSettings*> with_own_table(const core::Settings& settings) {
  std::vector<const EndpointSettings*> endpoints;
  std::set<std::string> listeners;
  for (const auto& endpoint : settings.endpoints) {
    if (endpoint->listener) listeners.insert(endpoint->listener->name);
  }
  for (const auto& endpoint : settings.endpoints) {
    if (!listeners.contains(endpoint->name)) endpoints.push_back(endpoint.get());
  }
  return endpoints;
}

class Matcher {
 public:
  explicit Matcher(Register before) : unclaimed_(std::move(before)) {}

  Result<Register> match(const std::vector<const EndpointSettings*>& endpoints) {
    for (const EndpointSettings* endpoint : endpoints) {
      if (endpoint->stored_as.empty()) continue;
      if (Result<> taken = take_as_told(*endpoint); !taken) return taken.error();
    }
    for (const EndpointSettings* endpoint : endpoints) {
      if (endpoint->stored_as.empty()) take_if_unchanged(registration_of(*endpoint));
    }
    // All are judged before any is taken, so that their order in the file decides nothing.
    std::vector<std::string> stored_names;
    for (const Registration& endpoint : changed_) {
      Result<std::string> stored = stored_name_of(endpoint);
      if (!stored) return stored.error();
      stored_names.push_back(std::move(*stored));
    }
    for (std::size_t i = 0; i < changed_.size(); ++i) {
      if (Result<> taken = take(stored_names[i], changed_[i]); !taken) return taken.error();
    }
    keep_removed();
    return std::move(after_);
  }

 private:
  using Entry = Register::value_type;

  template <typename Test>
  const Entry* unclaimed(const Test& test) const {
    const auto found = std::ranges::find_if(unclaimed_, test);
    return found == unclaimed_.end() ? nullptr : &*found;
  }

  const Entry* last_called(const std::string& name) const {
    return unclaimed([&](const Entry& entry) { return entry.second.name == name; });
  }

  Result<> take(const std::string& stored, const Registration& endpoint) {
    const auto [holder, is_new] = after_.emplace(stored, endpoint);
    if (!is_new) {
      return Error{fmt::format(
          "[endpoint.{}] and [endpoint.{}] would both be stored as \"{}\"; give the one that is "
          "new a stored_as that no endpoint has had",
          holder->second.name, endpoint.name, stored)};
    }
    unclaimed_.erase(stored);
    return {};
  }

  Result<> take_as_told(const EndpointSettings& endpoint) {
    const Entry* meant = last_called(endpoint.stored_as);
    if (meant != nullptr && !unclaimed_.contains(endpoint.stored_as) &&
        endpoint.stored_as != endpoint.name) {
      return Error{fmt::format(
          R"([endpoint.{}] stored_as: '{}' had been renamed before; set stored_as = "{}")",
          endpoint.name, endpoint.stored_as, meant->first)};
    }
    return take(endpoint.stored_as, registration_of(endpoint));
  }

  void take_if_unchanged(Registration endpoint) {
    const Entry* same = last_called(endpoint.name);
    if (same != nullptr && same->second == endpoint) {
      after_.insert(unclaimed_.extract(same->first));
    } else {
      changed_.push_back(std::move(endpoint));
    }
  }

  Result<std::string> stored_name_of(const Registration& endpoint) const {
    const auto is_in_its_place = [&](const Entry& entry) {
      return is_same_place(entry.second, endpoint);
    };
    const Entry* by_name = last_called(endpoint.name);
    const Entry* by_place = unclaimed(is_in_its_place);
    if (by_place == nullptr) return by_name != nullptr ? by_name->first : name_for_new(endpoint);
    if (by_name != nullptr || is_still_configured(*by_place)) {
      return doubt(endpoint, *by_place, "the path and target", "but a name stays in use");
    }
    if (std::ranges::count_if(unclaimed_, is_in_its_place) > 1) {
      return doubt(endpoint, *by_place, "the target", "and so had another");
    }
    return by_place->first;
  }

  Result<std::string> name_for_new(const Registration& endpoint) const {
    const Entry* by_path = unclaimed([&](const Entry& entry) {
      return is_same_path(entry.second, endpoint) && !is_still_configured(entry);
    });
    if (by_path != nullptr) return doubt(endpoint, *by_path, "the path", "but another target");
    if (const auto renamed = unclaimed_.find(endpoint.name); renamed != unclaimed_.end()) {
      return doubt(endpoint, *renamed, "the first name", "but another path or target");
    }
    return endpoint.name;
  }

  bool is_still_configured(const Entry& entry) const {
    return std::ranges::count(changed_, entry.second.name, &Registration::name) != 0;
  }

  Error doubt(const Registration& endpoint, const Entry& earlier, std::string_view shared,
              std::string_view but) const {
    const Entry* own = last_called(endpoint.name);
    std::string apart = own != nullptr ? own->first : endpoint.name;
    if (apart == earlier.first) apart += "-2";
    return {fmt::format(
        "[endpoint.{}] has {} that '{}' had, {}, so it is unclear whether this is a rename; set "
        "stored_as = \"{}\" to go on with that one's messages, keys and sequences, or stored_as = "
        "\"{}\" to leave them",
        endpoint.name, shared, earlier.second.name, but, earlier.first, apart)};
  }

  // One that was removed may come back, unless another has since taken its name or its path.
  void keep_removed() {
    std::erase_if(unclaimed_, [&](const Entry& removed) {
      return std::ranges::any_of(after_, [&](const Entry& entry) {
        return entry.second.name == removed.second.name ||
               is_same_path(entry.second, removed.second);
      });
    });
    after_.merge(unclaimed_);
  }

  Register unclaimed_;
  Register after_;
  std::vector<Registration> changed_;
};

// Partners hold the address that they were given, and may have let only that through a firewall.
void keep_callback_addresses(EndpointSettings& endpoint, const std::string& stored) {
  const std::string ending = encode_path(core::callback_path(endpoint.name));
  for (core::ReturnAddress* address :
       {&endpoint.policy.acknowledgement_address, &endpoint.policy.reply_address}) {
    if (!address->url.ends_with(ending)) continue;
    address->url.resize(address->url.size() - ending.size());
    address->url += encode_path(core::callback_path(stored));
  }
}

std::shared_ptr<const EndpointSettings> with_stored_name(EndpointSettings endpoint,
                                                         const Aliases& aliases) {
  const std::string stored = aliases.stored(endpoint.name);
  keep_callback_addresses(endpoint, stored);
  endpoint.name = stored;
  if (endpoint.stored_as.empty()) endpoint.shown.push_back({"stored_as", stored, "the store"});
  if (endpoint.listener) endpoint.listener = with_stored_name(*endpoint.listener, aliases);
  return std::make_shared<const EndpointSettings>(std::move(endpoint));
}

}  // namespace

Registration registration_of(const EndpointSettings& endpoint) {
  std::string path = endpoint.path;
  if (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return {endpoint.name, std::move(path), endpoint.target ? digest_of(endpoint.target->text) : ""};
}

Result<Register> register_endpoints(const Register& before, const core::Settings& settings) {
  Result<Register> after = Matcher(before).match(with_own_table(settings));
  if (!after) return after;
  std::set<std::string> stored_names;
  for (const auto& endpoint : under_stored_names(settings, *after).endpoints) {
    if (stored_names.insert(endpoint->name).second) continue;
    return Error{fmt::format(
        "an endpoint and another's callback_target would both be stored as \"{}\"; give the one "
        "that is new a stored_as that no endpoint has had",
        endpoint->name)};
  }
  return after;
}

core::Settings under_stored_names(core::Settings settings, const Register& known) {
  Aliases& aliases = settings.aliases;
  for (const auto& [stored, endpoint] : known) aliases.add(stored, endpoint.name);
  for (const auto& endpoint : settings.endpoints) {
    if (!endpoint->listener) continue;
    aliases.add(core::listener_name(aliases.stored(endpoint->name)), endpoint->listener->name);
  }
  for (auto& endpoint : settings.endpoints) {
    if (aliases.stored(endpoint->name) == endpoint->name) continue;
    endpoint = with_stored_name(*endpoint, aliases);
  }
  return settings;
}

}  // namespace rmproxy::engine
