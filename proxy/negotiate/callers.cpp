#include "proxy/negotiate/callers.h"

#include "base/base64.h"
#include "base/log.h"
#include "proxy/gss/acceptor.h"
#include "proxy/negotiate/challenge.h"

namespace rmproxy::negotiate {
namespace {

class ProvingResponder final : public net::Responder {
 public:
  ProvingResponder(std::shared_ptr<net::Responder> inner, std::string proof)
      : inner_(std::move(inner)), proof_(std::move(proof)) {}

  void respond(http::Response response) override {
    if (response.status != 401) {
      response.headers.push_back({"WWW-Authenticate", "Negotiate " + to_base64(proof_)});
      response.headers.push_back({"Persistent-Auth", "false"});
    }
    inner_->respond(std::move(response));
  }

  void on_hangup(std::function<void()> handler) override { inner_->on_hangup(std::move(handler)); }

 private:
  std::shared_ptr<net::Responder> inner_;
  std::string proof_;
};

}  // namespace

bool shows_ticket(const http::ReceivedRequest& request) {
  return token_in(request.headers, "Authorization", "Negotiate").has_value();
}

std::shared_ptr<net::Responder> identify(const std::string& keytab, http::ReceivedRequest& request,
                                         std::shared_ptr<net::Responder> responder) {
  Result<gss::Accepted> accepted =
      gss::accept(keytab, token_in(request.headers, "Authorization", "Negotiate").value_or(""));
  if (!accepted) {
    log::warning({}, "the Negotiate login from {} failed: {}", request.peer_address,
                 accepted.error().message);
    return responder;
  }
  request.principal = std::move(accepted->principal);
  http::erase(request.headers, "Authorization");
  if (accepted->token.empty()) return responder;
  return std::make_shared<ProvingResponder>(std::move(responder), std::move(accepted->token));
}

}  // namespace rmproxy::negotiate
