// Facts that belong to no one node are changed under the lock that starting nodes take.
#include <fmt/core.h>

#include "store/postgres_schema.h"
#include "store/postgres_writes.h"
#include "store/shared_database.h"

namespace rmproxy::store {
namespace {

constexpr Duration revision_patience{3000};

Facts facts_at(postgres::Connection& connection) {
  Facts facts;
  postgres::Query rows = connection.query("SELECT id, value FROM facts");
  for (Fact fact; rows.step();) {
    rows.read(fact.id, fact.value);
    facts.emplace(fact.id, fact.value);
  }
  return facts;
}

}  // namespace

Result<> revise_facts(const std::string& url,
                      const std::function<std::vector<Write>(const Facts&)>& revise) {
  const Result<std::string> name = describe_database(url);
  if (!name) return name.error();
  try {
    postgres::Connection connection(url, revision_patience);
    postgres::set_up_session(connection);
    postgres::begin_exclusively(connection);
    const std::vector<Write> writes = revise(facts_at(connection));
    std::vector<const Write*> queued;
    queued.reserve(writes.size());
    for (const Write& write : writes) queued.push_back(&write);
    if (!queued.empty()) {
      postgres::queue_writes(connection, queued);
      connection.sync();
    }
    connection.execute("COMMIT");
    return {};
  } catch (const Failure& failure) {
    return Error{fmt::format("cannot open the store {}: {}", *name, failure.what())};
  }
}

}  // namespace rmproxy::store
