#include "proxy/config/third_parties.h"

#include <fmt/core.h>

#include "proxy/config/safeguards.h"
#include "proxy/net/client.h"

namespace rmproxy::config {

std::shared_ptr<const http::Transport> third_party_transport(const EndpointDraft& draft,
                                                             const std::string& ca, Table& table) {
  http::Transport transport{.ca_file = ca,
                            .proxy = draft.transport.proxy,
                            .proxy_authorization = draft.transport.proxy_authorization};
  if (const Result<> usable = net::check_transport(transport); !usable && !ca.empty())
    table.refuse("ca", usable.error().message);
  return std::make_shared<const http::Transport>(std::move(transport));
}

void check_channel(const EndpointDraft& draft, const Url& url, Table& table, std::string_view key,
                   std::string_view danger) {
  const std::string finding = fmt::format("is plain HTTP, so {}", danger);
  if (!may_carry_credentials(draft, url)) {
    table.refuse(key, finding + "; use https, or set the endpoint's allow_cleartext = true");
  } else if (!url.tls && !url.is_loopback() && !draft.allow_cleartext) {
    table.warn(key, finding);
  }
}

}  // namespace rmproxy::config
