#include "proxy/config/key_files.h"

#include <fmt/core.h>

#include "proxy/config/files.h"
#include "proxy/net/clock.h"
#include "proxy/security/credentials.h"

namespace rmproxy::config {
namespace {

void check_dates(const wss::Certificate& certificate, Table& table, std::string_view key) {
  const Instant now = net::calendar_time();
  if (now >= certificate->not_before && now <= certificate->not_after) return;
  const bool has_expired = now > certificate->not_after;
  table.warn(key,
             fmt::format(R"(the certificate of "{}" {} {}; replace it and reload)",
                         certificate->subject, has_expired ? "expired at" : "is not valid until",
                         security::format_date_time(has_expired ? certificate->not_after
                                                                : certificate->not_before)));
}

// Empty if it was refused.
std::vector<wss::Certificate> read_trusted(const SecurityDraft& side, Table& table,
                                           std::string_view key) {
  const Result<std::string> bytes = read_file(side.trusted);
  const auto all = bytes ? wss::Certificate::read_all(*bytes) : bytes.error();
  if (all) return *all;
  table.refuse(key, all.error().message);
  return {};
}

}  // namespace

std::optional<wss::Identity> read_identity(const SecurityDraft& side, Table& table) {
  const Result<std::string> certificate = read_file(side.certificate);
  const Result<std::string> key = side.key.empty() ? std::string() : read_file(side.key);
  if (!certificate || !key) {
    table.refuse(key ? "certificate" : "key", (key ? certificate : key).error().message);
    return std::nullopt;
  }
  const Result<wss::Identity> identity = wss::Identity::read(*certificate, *key, side.key_password);
  if (!identity) {
    const bool is_about_key = wss::Certificate::read_all(*certificate) || side.key.empty();
    table.refuse(is_about_key ? "key" : "certificate", identity.error().message);
    return std::nullopt;
  }
  check_dates(identity->certificate(), table, "certificate");
  return *identity;
}

std::optional<wss::Certificate> read_partner(const SecurityDraft& side, Table& table) {
  const std::vector<wss::Certificate> chain = read_trusted(side, table, "target_certificate");
  if (chain.empty()) return std::nullopt;
  const wss::Certificate& own = chain.front();
  if (const Result<> fit = own.check_usable(own->not_before); !fit) {
    table.refuse("target_certificate", fit.error().message);
  }
  check_dates(own, table, "target_certificate");
  return own;
}

wss::Authorities read_authorities(const SecurityDraft& side, Table& table) {
  std::vector<wss::Certificate> all = read_trusted(side, table, "ca");
  for (const wss::Certificate& each : all) check_dates(each, table, "ca");
  return wss::Authorities(std::move(all));
}

}  // namespace rmproxy::config
