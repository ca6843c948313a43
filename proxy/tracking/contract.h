// The messages of wsdl/tracking.wsdl. gSOAP's generated code reads and writes them in memory.
#pragma once

#include <string>

#include "base/result.h"
#include "proxy/core/destination/tickets.h"
#include "proxy/soap/message.h"

namespace rmproxy::tracking {

struct Question {
  std::string ticket;
  bool wants_reply = false;
};

Result<Question> read_question(const soap::Message& message);
// The content of the response's Body, and its Action.
std::string write_answer(const Question& question, const core::TicketStatus& status);
std::string action_of_answer(const Question& question);

std::string wsdl_for(const std::string& address);

}  // namespace rmproxy::tracking
