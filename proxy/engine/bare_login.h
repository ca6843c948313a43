// The first leg of an NTLM login, which curl and Windows send without a body. It is no message, so
// it goes straight to the target, and only the target's challenge comes back.
#pragma once

#include "proxy/core/runtime/settings.h"
#include "proxy/net/client.h"

namespace rmproxy::engine {

bool is_bare_login(const core::EndpointSettings& endpoint, const http::ReceivedRequest& request);
http::Request bare_login_to_target(const core::EndpointSettings& endpoint, http::Headers headers);
http::Response challenge_in(http::Exchanged exchanged);

}  // namespace rmproxy::engine
