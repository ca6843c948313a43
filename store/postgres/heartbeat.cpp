// Keeps a node's lease, learns who else is there, and evicts those who have fallen silent.
#include <fmt/format.h>

#include "base/text.h"
#include "store/postgres/schema.h"
#include "store/shared_database.h"

namespace rmproxy::store {
namespace {

constexpr const char* renewal = R"sql(
UPDATE nodes SET expires_at = clock_timestamp() + ?2 * interval '1 ms', address = ?3, leaving = ?4,
  configured = ?5
WHERE epoch = ?1 AND expires_at > clock_timestamp())sql";

// A frozen node may hold its fence in the middle of a batch, so its connections are ended. Until
// they have gone, its row is skipped.
constexpr const char* disconnection = R"sql(
SELECT pg_terminate_backend(pid) FROM nodes JOIN pg_stat_activity
  ON application_name = 'rmproxy node ' || epoch
WHERE expires_at < clock_timestamp() AND datname = current_database()
  AND usename = current_user)sql";
constexpr const char* eviction = R"sql(
DELETE FROM nodes WHERE epoch IN (
  SELECT epoch FROM nodes WHERE expires_at < clock_timestamp() FOR UPDATE SKIP LOCKED))sql";

// One statement, so that the nodes and the leases are of the same moment.
constexpr const char* roll_call = R"sql(
SELECT true, epoch, endpoint, address, leaving, expires_at < clock_timestamp()
  FROM nodes LEFT JOIN unnest(configured) endpoint ON true
UNION ALL SELECT false, epoch, endpoint, '', 0, false FROM leases
ORDER BY 2)sql";

// Each element of `configured` is a share, with spaces between its names.
std::vector<std::string> spell_shares(const Member& member) {
  std::vector<std::string> spelt;
  spelt.reserve(member.shares.size());
  for (const EndpointNames& share : member.shares)
    spelt.push_back(fmt::format("{}", fmt::join(share, " ")));
  return spelt;
}

void add_share(Member& member, const std::string& spelt) {
  EndpointNames& share = member.shares.emplace_back();
  for_each_piece(spelt, ' ', [&](std::string_view name) { share.emplace(name); });
  member.configured.insert(share.begin(), share.end());
}

class PostgresHeartbeat final : public Heartbeat {
 public:
  PostgresHeartbeat(const Enrolment& enrolment, Epoch epoch)
      : connection_(enrolment.url, enrolment.lease), lease_(enrolment.lease) {
    connection_.execute("SET search_path = rmproxy; " + postgres::session_name_sql(epoch));
  }

  Roster renew(const Member& self) override {
    connection_.query(renewal)
        .bind(self.epoch, lease_.count(), self.address, self.leaving)
        .bind_array(postgres::Array::of(spell_shares(self)))
        .queue();
    Roster roster = call_roll();
    if (!some_have_expired_) return roster;
    connection_.query(disconnection).queue();
    connection_.query(eviction).queue();
    return call_roll();
  }

  std::string own_address() override {
    postgres::Query row = connection_.query("SELECT host(inet_client_addr())");
    row.step();
    return std::string(row.read_bytes());
  }

 private:
  Roster call_roll() {
    Roster roster;
    some_have_expired_ = false;
    for (postgres::Query rows = connection_.query(roll_call); rows.step();) {
      bool is_node = false;
      bool has_expired = false;
      Member member;
      std::string endpoint;
      rows.read(is_node, member.epoch, endpoint, member.address, member.leaving, has_expired);
      if (has_expired) {
        some_have_expired_ = true;
      } else if (is_node) {
        if (roster.members.empty() || roster.members.back().epoch != member.epoch) {
          roster.members.push_back(std::move(member));
        }
        if (!endpoint.empty()) add_share(roster.members.back(), endpoint);
      } else {
        roster.holders.emplace(std::move(endpoint), member.epoch);
      }
    }
    return roster;
  }

  postgres::Connection connection_;
  Duration lease_;
  bool some_have_expired_ = false;
};

}  // namespace

std::unique_ptr<Heartbeat> Heartbeat::open(const Enrolment& enrolment, Epoch epoch) {
  return std::make_unique<PostgresHeartbeat>(enrolment, epoch);
}

}  // namespace rmproxy::store
