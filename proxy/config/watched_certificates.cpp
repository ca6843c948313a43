#include "proxy/config/watched_certificates.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/digests.h"
#include "base/headers.h"
#include "proxy/config/files.h"
#include "proxy/wss/party.h"

namespace rmproxy::config {
namespace {

// A file with more is a collection of public roots, some of which are always about to expire.
constexpr std::size_t most_own_authorities = 16;

class Watchlist {
 public:
  explicit Watchlist(Duration warning) : warning_(warning) {}

  void add(const wss::Certificate& certificate, const std::string& setting) {
    if (!thumbprints_.insert(certificate->thumbprint).second) return;
    // One that is issued for a few days is not about to expire on its first.
    const Duration notice =
        std::min(warning_, (certificate->not_after - certificate->not_before) / 4);
    all.push_back({.thumbprint = to_hex(certificate->thumbprint),
                   .subject = certificate->subject,
                   .setting = setting,
                   .warn_from = certificate->not_after - std::max(notice, Duration{}),
                   .expires_at = certificate->not_after});
  }

  void add_if_it_names_any(const core::ShownSetting& setting, const std::string& table) {
    const std::string_view key = std::string_view(setting.name).substr(setting.name.rfind('.') + 1);
    const bool names_any = http::is_one_of(
        key, {"certificate", "client_certificate", "target_certificate", "ca", "client_ca"});
    if (!names_any || setting.origin == "default" || !files_.insert(setting.value).second) return;
    const Result<std::string> bytes = read_file(setting.value);
    const auto found = bytes ? wss::Certificate::read_all(*bytes) : bytes.error();
    const bool is_for_tls = key == "ca" && setting.name != "caller_security.ca";
    if (!found || (is_for_tls && found->size() > most_own_authorities)) return;
    for (const wss::Certificate& certificate : *found) {
      const auto is_its_successor = [&](const wss::Certificate& other) {
        return other->subject == certificate->subject && other->not_after > certificate->not_after;
      };
      if (std::ranges::none_of(*found, is_its_successor)) add(certificate, table + setting.name);
    }
  }

  std::vector<WatchedCertificate> all;

 private:
  Duration warning_;
  std::set<std::string> thumbprints_;
  std::set<std::string> files_;
};

}  // namespace

std::vector<WatchedCertificate> certificates_named_in(
    const Options& options, const std::vector<core::ShownSetting>& shown) {
  Watchlist list(options.notify.certificate_warning);
  for (const core::ShownSetting& setting : shown) list.add_if_it_names_any(setting, "");
  for (const auto& endpoint : options.core.endpoints) {
    const std::string table = fmt::format("endpoint.{}.", endpoint->name);
    for (const core::ShownSetting& setting : endpoint->shown)
      list.add_if_it_names_any(setting, table);
    // Ours may be in PKCS #12, which only its password opens.
    for (const auto& [side, party] : {std::pair("security", endpoint->security),
                                      std::pair("caller_security", endpoint->caller_security)}) {
      if (party && party->identity) {
        list.add(party->identity->certificate(), table + side + ".certificate");
      }
    }
  }
  std::ranges::stable_sort(list.all, {}, &WatchedCertificate::expires_at);
  return std::move(list.all);
}

}  // namespace rmproxy::config
