// The way to a server that issues tokens or publishes keys.
#pragma once

#include "proxy/config/table.h"

namespace rmproxy::config {

// The way out is the endpoint's, but the target's authority and our certificate are not for others.
std::shared_ptr<const http::Transport> third_party_transport(const EndpointDraft& draft,
                                                             const std::string& ca, Table& table);
// `danger` says what plain HTTP would lead to.
void check_channel(const EndpointDraft& draft, const Url& url, Table& table, std::string_view key,
                   std::string_view danger);

}  // namespace rmproxy::config
