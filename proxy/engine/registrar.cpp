// A fact is "endpoint STORED-NAME", and its value has a line each for name, target and path.
#include "proxy/engine/registrar.h"

#include <fmt/core.h>

#include <sstream>

#include "base/log.h"

namespace rmproxy::engine {
namespace {

constexpr std::string_view fact_prefix = "endpoint ";

Register register_in(const store::Facts& facts) {
  Register known;
  for (const auto& [id, value] : facts) {
    if (!id.starts_with(fact_prefix)) continue;
    Registration& endpoint = known[id.substr(fact_prefix.size())];
    std::istringstream lines(value);
    std::getline(lines, endpoint.name);
    std::getline(lines, endpoint.target);
    std::getline(lines, endpoint.path, '\0');
  }
  return known;
}

std::vector<store::Write> writes_between(const Register& before, const Register& after) {
  std::vector<store::Write> writes;
  for (const auto& [stored, endpoint] : before) {
    if (after.contains(stored)) continue;
    writes.emplace_back(store::Erase<store::Fact>{std::string(fact_prefix) + stored});
  }
  for (const auto& [stored, endpoint] : after) {
    const auto earlier = before.find(stored);
    if (earlier != before.end() && earlier->second == endpoint) continue;
    if (earlier != before.end() && earlier->second.name != endpoint.name) {
      log::info({}, "the endpoint '{}' is now called '{}'", earlier->second.name, endpoint.name);
    }
    writes.emplace_back(
        store::Fact{std::string(fact_prefix) + stored,
                    fmt::format("{}\n{}\n{}", endpoint.name, endpoint.target, endpoint.path)});
  }
  return writes;
}

void store_under_own_names(core::Settings& settings) {
  for (auto& endpoint : settings.endpoints) {
    core::EndpointSettings copy = *endpoint;
    if (copy.stored_as.empty()) copy.stored_as = copy.name;
    endpoint = std::make_shared<const core::EndpointSettings>(std::move(copy));
  }
}

}  // namespace

void Registrar::recall(const store::Facts& facts) { saved_ = register_in(facts); }

Result<core::Settings> Registrar::name(core::Settings settings) {
  if (names_are_made_up_) store_under_own_names(settings);
  decltype(asked_) asked;
  for (const auto& endpoint : settings.endpoints) {
    asked.emplace_back(registration_of(*endpoint), endpoint->stored_as);
  }
  // Any other reload must work while a shared store is away.
  if (!current_ || asked != asked_) {
    Result<Register> known = shared_store_.empty()
                                 ? register_endpoints(current_.value_or(saved_), settings)
                                 : register_in_shared_store(settings);
    if (!known) return known.error();
    current_ = std::move(*known);
    asked_ = std::move(asked);
  }
  settings = under_stored_names(std::move(settings), current_.value_or(saved_));
  log::set_aliases(settings.aliases);
  return settings;
}

Result<Register> Registrar::register_in_shared_store(const core::Settings& settings) const {
  Result<Register> after;
  const Result<> revised = store::revise_facts(shared_store_, [&](const store::Facts& facts) {
    const Register before = register_in(facts);
    after = register_endpoints(before, settings);
    return writes_between(before, after ? *after : before);
  });
  if (!revised) return revised.error();
  return after;
}

std::vector<store::Write> Registrar::changes() {
  if (!shared_store_.empty() || !current_) return {};
  return writes_between(std::exchange(saved_, *current_), *current_);
}

}  // namespace rmproxy::engine
