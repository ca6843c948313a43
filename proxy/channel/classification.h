// Stage: what a receiver's HTTP answer says of the message that it was sent, and of the receiver.
//
// Promise: a message counts as taken only on an answer that a SOAP service gives for success, and
//          as not run only on one that says so. Whatever is unclear is doubt.
#pragma once

#include "proxy/channel/unpacking.h"
#include "proxy/core/runtime/settings.h"

namespace rmproxy::channel {

// `request_id` is our MessageID.
core::Answer classify(Unpacked&& unpacked, core::Success success, std::string_view request_id,
                      Instant now);
core::Outcome outcome_of(const soap::Fault& fault, const http::ReceivedResponse& response);

}  // namespace rmproxy::channel
