// The API of a whole cluster. A call goes to every node, each answers for the endpoints that it
// holds, and the answers are merged.
//
// Promise: only summaries make do with some of the nodes, and the status names those missing.
// Threads: the main loop.
#pragma once

#include <functional>
#include <vector>

#include "proxy/admin/api.h"
#include "proxy/admin/merging.h"
#include "proxy/cluster/node.h"

namespace rmproxy::admin {

class ClusterApi {
 public:
  ClusterApi(net::Loop& loop, cluster::Node& node, Api& own);

  // Its sender has been authenticated.
  void handle(const Call& call, const http::ReceivedRequest& request);
  bool is_member() const;
  // Each member's own status, with this node's first. It must be one of them.
  void survey(std::function<void(NodeAnswers)> use);

 private:
  struct Question {
    store::Member member;
    http::ReceivedRequest request;
  };

  void answer(const http::ReceivedRequest& request,
              const std::shared_ptr<net::Responder>& responder);
  std::vector<Question> questions_for(const Call& call, http::ReceivedRequest request) const;
  void ask(const std::vector<Question>& questions, std::function<void(NodeAnswers)> use);

  net::Loop& loop_;
  cluster::Node& node_;
  Api& own_;
};

}  // namespace rmproxy::admin
