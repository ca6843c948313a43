// The store's format. Each step takes a store to a later format; a released step never changes.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string>

#include "store/database.h"

namespace rmproxy::store {

struct FormatStep {
  int to = 0;
  const char* sql = nullptr;
};

// Every index that an ordinary message touches has ascending keys: a random key costs several
// times as much as the rest of a commit.
inline constexpr std::array migrations = {FormatStep{2, R"sql(
CREATE TABLE facts (id TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE messages (
  id INTEGER PRIMARY KEY, file TEXT, head_size BIGINT, checksum BIGINT, format INTEGER,
  content_type TEXT, action TEXT, relates_to TEXT, http_headers TEXT, http_status INTEGER,
  head BLOB, tail BLOB);
CREATE INDEX messages_with_file ON messages (file) WHERE file <> '';

CREATE TABLE deliveries (
  id INTEGER PRIMARY KEY, state INTEGER, queue BIGINT, position BIGINT, endpoint TEXT,
  size BIGINT, message BIGINT, kept INTEGER, kind INTEGER, changed_at BIGINT,
  attempts INTEGER, redeliveries INTEGER, doubts INTEGER, outbound BIGINT, outbound_number BIGINT,
  reply BIGINT, cause TEXT, story TEXT, checksum BIGINT, caller TEXT, accepted_at BIGINT,
  secret TEXT, inbound BIGINT, inbound_number BIGINT, reply_sequence BIGINT,
  caller_message_id TEXT, caller_format INTEGER, caller_addressing INTEGER, reply_address TEXT,
  reply_parameters TEXT, fault_address TEXT, fault_parameters TEXT, withdrawable INTEGER,
  key TEXT, digest TEXT, correlation TEXT, source TEXT, trail TEXT, shared INTEGER,
  passed_over INTEGER DEFAULT 0);
CREATE INDEX deliveries_by_queue ON deliveries (queue, position);
CREATE INDEX deliveries_by_state ON deliveries (state) WHERE state >= 10;
CREATE INDEX deliveries_by_key ON deliveries (key) WHERE key <> '';
CREATE INDEX deliveries_by_correlation ON deliveries (correlation) WHERE correlation <> '';
CREATE INDEX deliveries_sharing ON deliveries (message) WHERE shared <> 0;

CREATE TABLE lanes (
  id INTEGER PRIMARY KEY, kind INTEGER, endpoint TEXT, caller TEXT, address TEXT,
  reply_sequence BIGINT, ended_at BIGINT);

CREATE TABLE inbound (
  id INTEGER PRIMARY KEY, identifier TEXT, role INTEGER, endpoint TEXT, caller TEXT,
  rm_version INTEGER, soap_version INTEGER, addressing INTEGER, lane BIGINT, acks_address TEXT,
  acks_parameters TEXT, offered TEXT, reply_sequence BIGINT, http_headers TEXT,
  created_at BIGINT, expires_at BIGINT, needs_tls INTEGER);
CREATE TABLE inbound_progress (
  id INTEGER PRIMARY KEY, phase INTEGER, received TEXT, last_number BIGINT,
  replies_numbered BIGINT, last_reply_number BIGINT);

CREATE TABLE outbound (
  id INTEGER PRIMARY KEY, identifier TEXT, endpoint TEXT, caller TEXT, scope TEXT,
  rm_version INTEGER, soap_version INTEGER, addressing INTEGER, address TEXT, parameters TEXT,
  acks_to TEXT, reply_to TEXT, paired BIGINT, keeps_after_gap INTEGER, http_headers TEXT,
  cookies TEXT, created_at BIGINT, retire_at BIGINT);
CREATE TABLE outbound_progress (
  id INTEGER PRIMARY KEY, phase INTEGER, numbered BIGINT, first_hole BIGINT, requests BIGINT);

CREATE TABLE conversations (
  id INTEGER PRIMARY KEY, endpoint TEXT, correlation TEXT, messages BIGINT, started_at BIGINT,
  expires_at BIGINT);

CREATE TABLE polls (
  id INTEGER PRIMARY KEY, endpoint TEXT, caller TEXT, address TEXT, soap_version INTEGER,
  addressing INTEGER, http_headers TEXT);
)sql"},
                                          FormatStep{3, R"sql(
ALTER TABLE outbound RENAME COLUMN keeps_after_gap TO after_gap;
ALTER TABLE outbound ADD COLUMN buffer_size INTEGER DEFAULT 0;
ALTER TABLE outbound ADD COLUMN is_spent INTEGER DEFAULT 0;
ALTER TABLE outbound ADD COLUMN is_broken INTEGER DEFAULT 0;
ALTER TABLE outbound ADD COLUMN inherits_loss INTEGER DEFAULT 0;
ALTER TABLE outbound ADD COLUMN loss_told_at BIGINT DEFAULT 0;
ALTER TABLE outbound ADD COLUMN loss_told_to_call_at BIGINT DEFAULT 0;
ALTER TABLE facts ADD COLUMN checksum BIGINT DEFAULT 0;
ALTER TABLE lanes ADD COLUMN checksum BIGINT DEFAULT 0;
ALTER TABLE inbound ADD COLUMN checksum BIGINT DEFAULT 0;
ALTER TABLE inbound_progress ADD COLUMN checksum BIGINT DEFAULT 0;
ALTER TABLE outbound ADD COLUMN checksum BIGINT DEFAULT 0;
ALTER TABLE outbound_progress ADD COLUMN checksum BIGINT DEFAULT 0;
ALTER TABLE conversations ADD COLUMN checksum BIGINT DEFAULT 0;
ALTER TABLE polls ADD COLUMN checksum BIGINT DEFAULT 0;
ALTER TABLE lanes ADD COLUMN cookies TEXT DEFAULT '';
ALTER TABLE deliveries ADD COLUMN twin_key TEXT DEFAULT '';
CREATE INDEX deliveries_by_twin_key ON deliveries (twin_key) WHERE twin_key <> '';
ALTER TABLE inbound ADD COLUMN context TEXT DEFAULT '';
ALTER TABLE outbound ADD COLUMN context TEXT DEFAULT '';
CREATE TABLE security_records (
  id TEXT PRIMARY KEY, endpoint TEXT, value TEXT, expires_at BIGINT, checksum BIGINT DEFAULT 0);
CREATE TABLE audit (
  id INTEGER PRIMARY KEY, begun_at BIGINT, lowest BIGINT, highest BIGINT, entries BLOB,
  checksum BIGINT DEFAULT 0);
CREATE INDEX audit_by_time ON audit (begun_at);
-- These cookies may be one user's, so their sequences take no new message.
UPDATE outbound SET retire_at = 0 WHERE cookies <> '';
)sql"}};

inline constexpr int format_version = migrations.back().to;

// The steps that a store still has to take. `format` is zero for a new one.
inline std::span<const FormatStep> migrations_after(std::int64_t format) {
  if (format == 0) return migrations;
  const auto* taken = std::ranges::find(migrations, format, &FormatStep::to);
  if (taken != migrations.end()) return {taken + 1, migrations.end()};
  throw Failure("it has format " + std::to_string(format) + ", which no released rmproxy wrote");
}

inline void refuse_newer_format(std::int64_t found) {
  if (found <= format_version) return;
  throw Failure("it has format " + std::to_string(found) +
                ", and this rmproxy knows formats up to " + std::to_string(format_version) +
                "; run the newer rmproxy that wrote it");
}

}  // namespace rmproxy::store
