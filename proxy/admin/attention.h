// What needs attention, by the status of a single proxy or of a cluster.
#pragma once

#include <boost/json/object.hpp>

#include "proxy/admin/problem.h"

namespace rmproxy::admin {

// With those of `known` that the status cannot speak of, as when their node does not answer.
Problems problems_in(const boost::json::object& status, const Problems& known);

boost::json::array to_json(const Problems& problems);
// Throws if it is not what to_json() gives.
Problems problems_from(const boost::json::value& list);

}  // namespace rmproxy::admin
