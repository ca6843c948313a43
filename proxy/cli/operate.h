// The commands that look at a running proxy and act on it, all through its JSON API.
#pragma once

#include "proxy/cli/order.h"

namespace rmproxy::cli {

// Each returns its exit code, or throws a Stop.
int show_status(const Order& order);
int show_messages(const Order& order);
int show_token(const Order& order);
int act_on_messages(const Order& order);
int resend_message(const Order& order);
int download_message(const Order& order);
int act_on_endpoints(const Order& order);
int reload_settings(const Order& order);
int migrate_store(const Order& order);
int back_up_store(const Order& order);
int export_store(const Order& order);

}  // namespace rmproxy::cli
