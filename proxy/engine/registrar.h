// Keeps the register of endpoints in the store, as one fact for each.
//
// Threads: the main loop.
#pragma once

#include <string>
#include <vector>

#include "proxy/engine/renaming.h"
#include "proxy/options/options.h"
#include "store/shared_database.h"

namespace rmproxy::engine {

class Registrar {
 public:
  explicit Registrar(const Options& options)
      : shared_store_(options.store_url), names_are_made_up_(options.names_are_made_up) {}

  // Call it whenever the store has been loaded.
  void recall(const store::Facts& facts);
  // Gives each endpoint its stored name; on failure nothing changes. A shared store is asked and
  // told at once, since other nodes change it too.
  Result<core::Settings> name(core::Settings settings);
  // What a store of our own has yet to be told.
  std::vector<store::Write> changes();

 private:
  Result<Register> register_in_shared_store(const core::Settings& settings) const;

  const std::string shared_store_;
  const bool names_are_made_up_;
  Register saved_;
  std::optional<Register> current_;
  std::vector<std::pair<Registration, std::string>> asked_;  // With each one's stored_as.
};

}  // namespace rmproxy::engine
