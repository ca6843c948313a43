// The one place that includes libpq.
#include "store/postgres/connection.h"

#include <fmt/core.h>
#include <libpq-fe.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <boost/endian/conversion.hpp>
#include <cerrno>

#include "store/shared_database.h"

namespace rmproxy::store::postgres {
namespace {

// PostgreSQL's fixed numbers for its types, and the parts of an array's binary form.
constexpr Oid bytea_type = 17;
constexpr Oid bigint_type = 20;
constexpr Oid bytea_array_type = 1001;
constexpr Oid bigint_array_type = 1016;
constexpr std::size_t array_header_size = 20;
constexpr int binary_format = 1;

template <typename Integer>
void append_big_endian(std::string& out, Integer value) {
  boost::endian::native_to_big_inplace(value);
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

std::string one_line(std::string_view text) {
  std::string line(text.substr(0, text.find('\n')));
  return line.empty() ? "the connection to PostgreSQL failed" : line;
}

PGconn* connect_to(const std::string& url) {
  // The URL comes last, so that it may override the others. They notice a server that has gone
  // silent, and pick the primary if the URL names several hosts.
  const std::array keys = {"connect_timeout",
                           "tcp_user_timeout",
                           "keepalives_idle",
                           "keepalives_interval",
                           "target_session_attrs",
                           "dbname",
                           static_cast<const char*>(nullptr)};
  const std::array values = {
      "3", "10000", "2", "1", "read-write", url.c_str(), static_cast<const char*>(nullptr)};
  return PQconnectdbParams(keys.data(), values.data(), 1);
}

}  // namespace

Array::Array() : bytes_(array_header_size, '\0') {}

void Array::bind_integer(std::int64_t value) {
  holds_integers_ = true;
  ++count_;
  append_big_endian(bytes_, std::uint32_t{sizeof value});
  append_big_endian(bytes_, value);
}

void Array::bind_text(std::string_view value) {
  ++count_;
  append_big_endian(bytes_, static_cast<std::uint32_t>(value.size()));
  bytes_ += value;
}

Parameter Array::finish() && {
  constexpr std::uint32_t dimensions = 1;
  constexpr std::uint32_t has_nulls = 0;
  constexpr std::uint32_t first_index = 1;
  std::string header;
  for (const std::uint32_t field :
       {dimensions, has_nulls, holds_integers_ ? bigint_type : bytea_type, count_, first_index}) {
    append_big_endian(header, field);
  }
  bytes_.replace(0, array_header_size, header);
  return {holds_integers_ ? bigint_array_type : bytea_array_type, std::move(bytes_)};
}

void Query::bind_integer(std::int64_t value) {
  append_big_endian(parameters_.emplace_back(Parameter{bigint_type}).bytes, value);
}

void Query::bind_text(std::string_view value) {
  parameters_.push_back({bytea_type, std::string(value)});
}

Query& Query::bind_array(Array array) {
  parameters_.push_back(std::move(array).finish());
  return *this;
}

void Query::queue() { connection_.queue(sql_, std::exchange(parameters_, {})); }

bool Query::step() {
  if (!rows_) {
    queue();
    rows_ = connection_.sync();
  }
  column_ = 0;
  return ++row_ < PQntuples(rows_.get());
}

// Of any width, or a boolean. Only BIGINT may be negative; NULL reads as zero.
std::int64_t Query::read_integer() {
  std::uint64_t value = 0;
  for (const char byte : read_bytes()) value = value << 8U | static_cast<unsigned char>(byte);
  return static_cast<std::int64_t>(value);
}

std::string_view Query::read_bytes() {
  const int column = column_++;
  return {PQgetvalue(rows_.get(), row_, column),
          static_cast<std::size_t>(PQgetlength(rows_.get(), row_, column))};
}

Connection::Connection(const std::string& url, Duration patience)
    : handle_(connect_to(url), PQfinish), patience_(patience) {
  check(PQstatus(handle_.get()) == CONNECTION_OK ? 1 : 0);
  PQsetNoticeProcessor(
      handle(), [](void*, const char*) {}, nullptr);
}

pg_conn* Connection::handle() const {
  if (!handle_) throw Failure("the connection to PostgreSQL was closed after an error");
  return handle_.get();
}

template <typename Kind>
void Connection::fail(std::string_view cause) {
  const std::string line = one_line(cause);
  handle_.reset();
  throw Kind(line);
}

void Connection::check(int succeeded) {
  if (succeeded == 0) fail(PQerrorMessage(handle_.get()));
}

void Connection::queue(const std::string& sql, const std::vector<Parameter>& parameters) {
  std::vector<Oid> types;
  std::vector<const char*> values;
  std::vector<int> sizes;
  for (const Parameter& parameter : parameters) {
    types.push_back(parameter.type);
    values.push_back(parameter.bytes.data());
    sizes.push_back(static_cast<int>(parameter.bytes.size()));
  }
  const int count = static_cast<int>(parameters.size());
  const std::vector<int> formats(parameters.size(), binary_format);

  check(PQenterPipelineMode(handle()));
  const auto [entry, is_new] = statement_names_.try_emplace(sql);
  std::string& name = entry->second;
  if (is_new) {
    name = std::to_string(statement_names_.size());
    std::string text = sql;
    std::ranges::replace(text, '?', '$');
    check(PQsendPrepare(handle(), name.c_str(), text.c_str(), count, types.data()));
  }
  check(PQsendQueryPrepared(handle(), name.c_str(), count, values.data(), sizes.data(),
                            formats.data(), binary_format));
}

Rows Connection::sync() {
  check(PQpipelineSync(handle()));
  Rows last;
  // A null separates the results of two statements.
  for (Rows rows; !rows || PQresultStatus(rows.get()) != PGRES_PIPELINE_SYNC;
       rows = next_result()) {
    if (rows) last = rows;
  }
  check(PQexitPipelineMode(handle()));
  return last;
}

void Connection::execute(const std::string& script) {
  check(PQsendQuery(handle(), script.c_str()));
  while (next_result()) {
  }
}

std::int64_t Connection::integer(std::string_view sql) {
  Query row = query(sql);
  return row.step() ? row.read_integer() : 0;
}

Rows Connection::next_result() {
  while (PQisBusy(handle()) != 0) await_input();
  PGresult* result = PQgetResult(handle());
  if (result == nullptr) {
    check(PQstatus(handle()) == CONNECTION_OK ? 1 : 0);
    return nullptr;
  }
  Rows rows(result, PQclear);
  if (PQresultStatus(result) != PGRES_FATAL_ERROR) return rows;
  const char* severity = PQresultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED);
  if (severity == nullptr || std::string_view(severity) != "ERROR") {
    fail(PQresultErrorMessage(result));
  }
  fail<Refused>(PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
}

void Connection::await_input() {
  pollfd socket{.fd = PQsocket(handle()), .events = POLLIN};
  const int ready = ::poll(&socket, 1, static_cast<int>(patience_.count()));
  if (ready == 0) fail(fmt::format("PostgreSQL did not answer within {} ms", patience_.count()));
  if (ready > 0 || errno != EINTR) check(PQconsumeInput(handle()));
}

}  // namespace rmproxy::store::postgres

namespace rmproxy::store {

Result<std::string> describe_database(const std::string& url) {
  // libpq's own complaint would quote the password.
  const bool has_scheme = url.starts_with("postgresql://") || url.starts_with("postgres://");
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> options(
      has_scheme ? PQconninfoParse(url.c_str(), nullptr) : nullptr, PQconninfoFree);
  if (!options) {
    return Error{
        "write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with each part "
        "percent-encoded and only libpq's parameters after a '?'"};
  }
  const auto part = [&](std::string_view before, std::string_view key, std::string_view after) {
    const PQconninfoOption* option = options.get();
    while (option->keyword != key) ++option;
    return option->val == nullptr ? "" : fmt::format("{}{}{}", before, option->val, after);
  };
  return part("", "user", "@").insert(0, "postgresql://") + part("", "host", "") +
         part(":", "port", "") + part("/", "dbname", "");
}

}  // namespace rmproxy::store
