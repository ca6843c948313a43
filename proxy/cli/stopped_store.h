// The commands that read a stopped proxy's store. None of them changes it.
#pragma once

#include <boost/json/object.hpp>
#include <functional>
#include <optional>

#include "proxy/cli/order.h"

namespace rmproxy::cli {

int check_store(const Order& order);
int salvage_store(const Order& order);
// Gives each message as the API would, and returns the exit code. It does nothing unless the order
// names a SQLite store that no proxy is using.
std::optional<int> export_stopped_store(const Order& order,
                                        const std::function<void(const boost::json::object&)>& use);

}  // namespace rmproxy::cli
