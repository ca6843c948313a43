// One request to the admin listener: its path, its parameters, and the way back.
#pragma once

#include <boost/json/value.hpp>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "proxy/admin/access.h"

namespace rmproxy::admin {

// Adds the headers that keep a browser from caching, framing or reinterpreting a response.
void respond(net::Responder& responder, http::Response response);

struct Call {
  // Parameters come from the query and from a body, which is a JSON object of strings unless
  // its type is XML.
  static Call parse(const http::ReceivedRequest& request,
                    std::shared_ptr<net::Responder> responder);

  std::string text(const std::string& name) const;  // Empty if it is absent.
  std::int64_t number(const std::string& name, std::int64_t fallback, std::int64_t least,
                      std::int64_t most) const;
  void reply(boost::json::value body, int status = 200) const;
  void refuse(int status, std::string_view cause) const;

  std::string method;
  std::vector<std::string> path;  // Its decoded segments.
  std::map<std::string, std::string> parameters;
  std::optional<Bytes> xml;  // The body, if its type is that.
  std::string charset;
  Role role = Role::nobody;
  std::string operator_name;  // Of an administrator.
  std::shared_ptr<net::Responder> responder;
};

}  // namespace rmproxy::admin
