// The store on PostgreSQL, which several nodes share. Each endpoint is leased to one of them.
//
// Promise: a node's batch commits only while its epoch is enrolled, and an endpoint is free only
//          once its holder has let it go or is no longer enrolled. So two nodes never write for
//          one endpoint, whatever their clocks say.
// Failure: thrown as a Failure, after which the object must be opened anew.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/result.h"
#include "store/database.h"

namespace rmproxy::store {

using EndpointNames = std::set<std::string, std::less<>>;

// load() enrols a new node, which holds nothing. Reads see only the endpoints that it holds.
class SharedDatabase : public Database {
 public:
  // Leases those of them that are free, and reads what they need. It comes with a new range of
  // ids, above all that their earlier holders used.
  virtual Snapshot take(const EndpointNames& wanted) = 0;
  // Frees them, and counts what they have in the queues where deliveries rest.
  virtual std::map<QueueId, QueueTotals> give_up(const EndpointNames& leaving) = 0;
  virtual void leave() = 0;
  virtual const EndpointNames& held() const = 0;
  // Then take() nothing, to get more.
  virtual bool is_short_of_ids() const = 0;

  // Whoever holds it. Empty if there is no such row.
  virtual std::string endpoint_of(DeliveryId id) = 0;
};

struct Enrolment {
  std::string url;
  Duration lease{};
  Epoch replacing{};  // This process's earlier epoch, whose lease then ends at once.
};

// Creates or migrates the schema, safely while other nodes do the same.
Result<std::unique_ptr<SharedDatabase>> open_postgres(const Enrolment& enrolment);

using Facts = std::map<std::string, std::string>;

// Commits the writes that `revise` makes of the facts, with no other node doing so in between.
Result<> revise_facts(const std::string& url,
                      const std::function<std::vector<Write>(const Facts&)>& revise);

// The URL without its secrets, if it is one that libpq takes.
Result<std::string> describe_database(const std::string& url);

struct Member {
  Epoch epoch{};
  std::string address;  // Where the other nodes reach it.
  bool leaving = false;
  EndpointNames configured;
  std::vector<EndpointNames> shares;  // The same, in the groups that it can only serve whole.
};

struct Roster {
  std::vector<Member> members;  // By epoch.
  // Every endpoint that was ever leased. One that is free has no epoch.
  std::map<std::string, Epoch, std::less<>> holders;
};

// A connection of its own for the lease, so that a long batch cannot make it run out.
class Heartbeat {
 public:
  static std::unique_ptr<Heartbeat> open(const Enrolment& enrolment, Epoch epoch);
  virtual ~Heartbeat() = default;

  // Extends the lease, unless it has run out, and evicts the nodes whose lease has. Those
  // are not on the roster.
  virtual Roster renew(const Member& self) = 0;
  // This machine's IP address as the database sees it; empty over a local socket.
  virtual std::string own_address() = 0;
};

// Copies the SQLite store in `folder` into an unused database, all or nothing, and then renames
// its file so that nothing is delivered from both. Gives the number of messages.
Result<std::uint64_t> migrate_to_postgres(const std::filesystem::path& folder,
                                          const std::string& url);

}  // namespace rmproxy::store
