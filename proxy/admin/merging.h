// Makes one answer of those that the nodes of a cluster gave to an operator's call.
#pragma once

#include <boost/json/object.hpp>
#include <map>
#include <optional>
#include <vector>

#include "proxy/admin/call.h"
#include "store/shared_database.h"

namespace rmproxy::admin {

struct NodeAnswer {
  store::Member node;
  std::optional<http::Response> response;

  int status() const { return response ? response->status : 0; }
  bool is_success() const { return status() / 100 == 2; }
};
using NodeAnswers = std::vector<NodeAnswer>;

// Of a list or a job, from successful answers only.
boost::json::object merge(const Call& call, const NodeAnswers& answers);
// The first answer must be a success.
boost::json::object merge_status(const NodeAnswers& answers);

// A cluster's job is one on each of some nodes, and its id is NODE.JOB-NODE.JOB and so on.
std::map<store::Epoch, std::uint64_t> parts_of_job(std::string_view id);

}  // namespace rmproxy::admin
