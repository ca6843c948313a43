#include "proxy/admin/cluster_api.h"

#include <fmt/core.h>

#include <algorithm>

#include "proxy/admin/json.h"

namespace rmproxy::admin {
namespace {

constexpr std::string_view administrator_header = "Rmproxy-Administrator";

// Takes this node's own answer.
class OwnAnswer final : public net::Responder {
 public:
  OwnAnswer(net::Loop& loop, std::function<void(cluster::Relayed)> use)
      : loop_(loop), use_(std::move(use)) {}
  OwnAnswer(const OwnAnswer&) = delete;
  OwnAnswer& operator=(const OwnAnswer&) = delete;
  ~OwnAnswer() override { pass_on(cluster::Miss::outcome_unknown); }

  void respond(http::Response response) override { pass_on(std::move(response)); }
  void on_hangup(std::function<void()> /*handler*/) override {}

 private:
  void pass_on(cluster::Relayed outcome) {
    if (!use_) return;
    loop_.post(
        [use = std::exchange(use_, nullptr), outcome = std::move(outcome)] { use(outcome); });
  }

  net::Loop& loop_;
  std::function<void(cluster::Relayed)> use_;
};

// These are of use even with a node missing, as the status then says so.
bool is_summary(const Call& call) {
  return call.path[1] == "status" || call.path[1] == "causes" || call.path[1] == "trends";
}

void conclude(const Call& call, NodeAnswers answers) {
  if (call.path[1] == "status" && answers.front().is_success()) {
    return call.reply(merge_status(answers));
  }
  if (is_summary(call) && std::ranges::any_of(answers, &NodeAnswer::is_success)) {
    std::erase_if(answers, [](const NodeAnswer& one) { return !one.is_success(); });
  }
  const auto silent = std::ranges::find(answers, 0, &NodeAnswer::status);
  const auto refusal = std::ranges::find_if(
      answers, [](const NodeAnswer& one) { return one.status() >= 400 && one.status() != 404; });
  const auto success = std::ranges::find_if(answers, &NodeAnswer::is_success);
  const bool is_merged = call.path.size() == 2 || call.path[1] == "jobs" ||
                         (success != answers.end() && success->status() == 202);

  if (success != answers.end() && !is_merged) {
    call.responder->respond(std::move(*success->response));
  } else if (refusal != answers.end() &&
             (success == answers.end() || call.path.back() != "cancel")) {
    call.responder->respond(std::move(*refusal->response));
  } else if (silent != answers.end()) {
    call.refuse(503, fmt::format("the node at {} did not answer; see /api/status, and try again",
                                 silent->node.address));
  } else if (success == answers.end()) {
    call.responder->respond(std::move(*answers.front().response));
  } else {
    const int status = success->status();
    std::erase_if(answers, [](const NodeAnswer& one) { return !one.is_success(); });
    call.reply(merge(call, answers), status);
  }
}

}  // namespace

ClusterApi::ClusterApi(net::Loop& loop, cluster::Node& node, Api& own)
    : loop_(loop), node_(node), own_(own) {
  node.answer_operators(std::bind_front(&ClusterApi::answer, this));
}

void ClusterApi::answer(const http::ReceivedRequest& request,
                        const std::shared_ptr<net::Responder>& responder) {
  try {
    Call call = Call::parse(request, responder);
    call.operator_name = http::find(request.headers, administrator_header);
    call.role = call.operator_name.empty() ? Role::reader : Role::administrator;
    own_.handle(call);
  } catch (const Refusal& refusal) {
    respond(*responder, error_response(refusal.status, refusal.what()));
  }
}

bool ClusterApi::is_member() const {
  return std::ranges::count(node_.roster().members, node_.epoch(), &store::Member::epoch) != 0;
}

void ClusterApi::survey(std::function<void(NodeAnswers)> use) {
  std::vector<Question> questions;
  for (const store::Member& member : node_.roster().members) {
    questions.insert(member.epoch == node_.epoch() ? questions.begin() : questions.end(),
                     {member, {.method = "GET", .target = "/api/status"}});
  }
  ask(questions, std::move(use));
}

void ClusterApi::handle(const Call& call, const http::ReceivedRequest& request) {
  if (call.path.size() < 2 || !is_member() || call.path[1] == "reload" || call.path[1] == "audit") {
    return own_.handle(call);
  }
  if (call.path[1] == "backups") throw Refusal(409, "the store is in PostgreSQL; use pg_dump");
  for (const auto& [endpoint, holder] : node_.roster().holders) {
    if (is_summary(call) || call.path[1] == "jobs" || node_.holder_of(endpoint) != nullptr)
      continue;
    throw Refusal(503,
                  fmt::format("the endpoint {} is moving to another node; try again", endpoint));
  }
  ask(questions_for(call, request), [call, self = node_.epoch()](NodeAnswers answers) {
    // What is not summed up is this node's.
    std::ranges::stable_partition(answers, [&](const auto& one) { return one.node.epoch == self; });
    try {
      conclude(call, std::move(answers));
    } catch (const std::exception&) {
      call.refuse(502, "the nodes' answers do not fit together; do they all run the same version?");
    }
  });
}

std::vector<ClusterApi::Question> ClusterApi::questions_for(const Call& call,
                                                            http::ReceivedRequest request) const {
  request.headers = {{std::string(administrator_header), call.operator_name},
                     {"Content-Type", std::string(http::find(request.headers, "Content-Type"))}};
  const std::vector<store::Member>& members = node_.roster().members;
  std::vector<Question> questions;
  if (call.path[1] != "jobs" || call.path.size() < 3) {
    for (const store::Member& member : members) questions.push_back({member, request});
    return questions;
  }
  for (const auto& [epoch, id] : parts_of_job(call.path[2])) {
    const auto member = std::ranges::find(members, epoch, &store::Member::epoch);
    if (member == members.end()) throw Refusal(404, "there is no such job; a restart forgets them");
    request.target =
        fmt::format("/api/jobs/{}{}", id, call.path.back() == "cancel" ? "/cancel" : "");
    questions.push_back({*member, request});
  }
  return questions;
}

void ClusterApi::ask(const std::vector<Question>& questions, std::function<void(NodeAnswers)> use) {
  struct Round {
    NodeAnswers answers;
    std::size_t awaited = 0;
    std::function<void(NodeAnswers)> use;
  };
  const auto round = std::make_shared<Round>(Round{{}, questions.size(), std::move(use)});
  for (const Question& question : questions) {
    auto note = [round, index = round->answers.size()](cluster::Relayed relayed) {
      if (relayed) round->answers[index].response = std::move(*relayed);
      if (--round->awaited == 0) round->use(std::move(round->answers));
    };
    round->answers.push_back({question.member});
    if (question.member.epoch == node_.epoch()) {
      answer(question.request, std::make_shared<OwnAnswer>(loop_, std::move(note)));
    } else {
      node_.ask(question.member, question.request, std::move(note));
    }
  }
}

}  // namespace rmproxy::admin
