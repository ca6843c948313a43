#include "store/postgres/schema.h"

#include <fmt/core.h>

#include <utility>

#include "store/sql/schema.h"

namespace rmproxy::store::postgres {
namespace {

// A queue's size changes faster than its statistics, so plans must follow the indexes regardless.
constexpr const char* session_settings = R"sql(
SET search_path = rmproxy;
SET default_transaction_isolation = 'read committed';
SET plan_cache_mode = force_generic_plan;
SET enable_seqscan = off;
SET enable_bitmapscan = off;
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SET jit = off;
SET rmproxy.held = '{}';
-- "local" would skip a synchronous standby. It is always set, so that no reload can weaken it.
SELECT set_config('synchronous_commit',
  CASE WHEN given IN ('off', 'local') THEN 'on' ELSE given END, false)
  FROM current_setting('synchronous_commit') given;
)sql";

// A node that froze while starting must not keep the others out.
constexpr const char* exclusive_start = R"sql(
BEGIN;
SET LOCAL idle_in_transaction_session_timeout = '20s';
SELECT pg_advisory_xact_lock(hashtext('rmproxy'));
)sql";

// What the first step of sql/schema.h is followed by.
constexpr const char* additions = R"sql(
CREATE TABLE format (version BIGINT NOT NULL);
INSERT INTO format VALUES (0);

CREATE TABLE nodes (
  epoch BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY, expires_at TIMESTAMPTZ NOT NULL,
  address BYTEA, leaving BIGINT, configured BYTEA[]);
CREATE TABLE leases (
  endpoint BYTEA PRIMARY KEY, epoch BIGINT REFERENCES nodes ON DELETE SET NULL);

-- Its lock lasts until the commit, and keeps the node from being evicted in between.
CREATE FUNCTION fence(node BIGINT) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM FROM nodes WHERE epoch = node FOR KEY SHARE;
  IF NOT FOUND THEN RAISE 'this node has lost its lease'; END IF;
END $$;

-- A node sweeps only its own endpoints, and must not step over the rows of the others.
DROP INDEX deliveries_by_queue;
CREATE INDEX deliveries_by_lane ON deliveries (queue, position) WHERE queue >= 0;
CREATE INDEX deliveries_at_rest ON deliveries (queue, endpoint, position) WHERE queue < 0;
-- A B-tree would refuse a long value.
DROP INDEX deliveries_by_key, deliveries_by_correlation, deliveries_by_state;
CREATE INDEX deliveries_by_key ON deliveries USING hash (key) WHERE key <> '';
CREATE INDEX deliveries_by_correlation ON deliveries USING hash (correlation)
  WHERE correlation <> '';
CREATE INDEX deliveries_by_state ON deliveries (state, id) WHERE state >= 10;

-- Most bodies are soon gone again, so compressing them would not pay.
ALTER TABLE messages ALTER head SET STORAGE EXTERNAL, ALTER tail SET STORAGE EXTERNAL,
  SET (toast_tuple_target = 8160);

-- SQLite's functions, for the searches that both share.
CREATE FUNCTION instr(whole BYTEA, part BYTEA) RETURNS BIGINT LANGUAGE sql IMMUTABLE
  AS 'SELECT position(part IN whole)';
CREATE FUNCTION lower(bytes BYTEA) RETURNS BYTEA LANGUAGE sql IMMUTABLE
  AS $$ SELECT decode(pg_catalog.lower(encode(bytes, 'escape') COLLATE "C"), 'escape') $$;
)sql";

std::string with_own_types(std::string sql) {
  using Spelling = std::pair<std::string_view, std::string_view>;
  for (const auto& [theirs, ours] :
       {Spelling{" INTEGER", " BIGINT"}, {" TEXT", " BYTEA"}, {" BLOB", " BYTEA"}}) {
    for (std::size_t at = 0; (at = sql.find(theirs, at)) != std::string::npos;) {
      sql.replace(at, theirs.size(), ours);
    }
  }
  return sql;
}

}  // namespace

void begin_exclusively(Connection& connection) {
  connection.execute(session_settings);
  if (connection.integer("SELECT current_setting('fsync')::boolean") == 0) {
    throw Failure("the server would lose acknowledged messages in a power cut; set fsync = on");
  }
  connection.execute(exclusive_start);
  if (connection.integer("SELECT count(*) FROM pg_namespace WHERE nspname = 'rmproxy'") == 0) {
    connection.execute("CREATE SCHEMA rmproxy");
  }
  const bool exists = connection.integer("SELECT to_regclass('rmproxy.format') IS NOT NULL") != 0;
  const std::int64_t found = exists ? connection.integer("SELECT version FROM format") : 0;
  refuse_newer_format(found);
  for (const FormatStep& step : migrations_after(found)) {
    connection.execute(fmt::format("{} {} UPDATE format SET version = {}", with_own_types(step.sql),
                                   &step == migrations.data() ? additions : "", step.to));
  }
}

}  // namespace rmproxy::store::postgres
