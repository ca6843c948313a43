// The API's answers, laid out for people.
#pragma once

#include <boost/json/object.hpp>
#include <string>

namespace rmproxy::cli {

// A member as text; a dash if it is null.
std::string cell(const boost::json::value& object, std::string_view member);

void print_status(const boost::json::object& status);
void print_messages(const boost::json::array& messages);
void print_message(const boost::json::object& message);

}  // namespace rmproxy::cli
