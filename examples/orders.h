// An ordinary gSOAP client and service for the orders contract. Neither knows of WS-RM.
#pragma once

#include <memory>

#include "soapH.h"

namespace orders {

using Context = std::unique_ptr<soap>;

// The commands. Each returns the program's exit status.
int serve(int port);
int submit(const char* url, LONG64 first_id, LONG64 last_id);
int quote(const char* url, int quantity);

// The service's operations, and the client's calls, which document.cpp and rpc.cpp each bind to
// their style. Each returns a gSOAP error code.
int on_submit(soap* context, const ord__Order* order);
int on_quote(soap* context, const ord__Order* order, LONG64& cents);
int send_submit(soap* context, const char* url, ord__Order* order);
int call_quote(soap* context, const char* url, ord__Order* order, LONG64& cents);

}  // namespace orders
