// The service, on loopback, with a thread for each connection. It prints a line for each order.
#include <iostream>
#include <string>
#include <thread>

#include "orders.h"

namespace orders {
namespace {

constexpr LONG64 cents_per_item = 250;

std::string describe(const ord__Order& order) {
  std::string line = "order " + (order.id ? std::to_string(*order.id) : "-");
  if (order.shipTo) line += " to " + order.shipTo->city;
  if (order.shipTo && order.shipTo == order.billTo) line += " (the billing address)";
  return line;
}

}  // namespace

int on_submit(soap* context, const ord__Order* order) {
  if (!order) return soap_sender_fault(context, "The order is missing", nullptr);
  std::cout << describe(*order) + "\n" << std::flush;
  return soap_send_empty_response(context, 202);
}

int on_quote(soap* context, const ord__Order* order, LONG64& cents) {
  if (!order) return soap_sender_fault(context, "The order is missing", nullptr);
  cents = 0;
  for (const ord__Line* line : order->line) {
    if (!line || line->quantity < 1) {
      return soap_sender_fault(context, "A quantity must be at least 1", nullptr);
    }
    cents += cents_per_item * line->quantity;
  }
  return SOAP_OK;
}

int serve(int port) {
  soap listener(SOAP_IO_KEEPALIVE | SOAP_C_UTFSTRING);
  listener.bind_flags = SO_REUSEADDR;
  if (soap_valid_socket(soap_bind(&listener, "127.0.0.1", port, SOMAXCONN))) {
    while (soap_valid_socket(soap_accept(&listener))) {
      std::thread([connection = std::make_unique<soap>(listener)] {
        soap_serve(connection.get());
      }).detach();
    }
  }
  soap_stream_fault(&listener, std::cerr);
  return 1;
}

}  // namespace orders
