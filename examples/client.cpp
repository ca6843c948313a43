// The client. It repeats a call that could not get through under the same Idempotency-Key, which
// lets a proxy take the order just once.
#include <chrono>
#include <iostream>
#include <string>
#include <thread>

#include "orders.h"

namespace orders {
namespace {

constexpr int max_attempts = 100;
constexpr std::chrono::milliseconds retry_pause{100};

Context client_context() {
  auto context = std::make_unique<soap>(SOAP_IO_KEEPALIVE | SOAP_C_UTFSTRING);
  context->connect_timeout = context->send_timeout = context->recv_timeout = 90;
  return context;
}

// billTo and shipTo are one object, which RPC/encoded sends once and refers to twice.
ord__Order* sample_order(soap* context, int quantity) {
  ord__Order* order = soap_new_ord__Order(context);
  order->billTo = order->shipTo = soap_new_req_ord__Address(context, "Seestraße 1", "Zürich");
  order->line.push_back(soap_new_req_ord__Line(context, "pallet", quantity));
  return order;
}

int submit_with_retries(soap* context, const char* url, ord__Order* order) {
  const std::string key = std::string("Idempotency-Key: ") + soap_rand_uuid(context, nullptr);
  for (int attempt = 1;; ++attempt) {
    context->http_extra_header = key.c_str();
    int error = send_submit(context, url, order);
    if (error == SOAP_OK) error = soap_recv_empty_response(context);
    if ((error != SOAP_TCP_ERROR && error != SOAP_EOF) || attempt == max_attempts) return error;
    std::this_thread::sleep_for(retry_pause);
  }
}

int report_failure(soap* context) {
  soap_stream_fault(context, std::cerr);
  return 1;
}

}  // namespace

int submit(const char* url, LONG64 first_id, LONG64 last_id) {
  const Context context = client_context();
  for (LONG64 id = first_id; id <= last_id; ++id) {
    ord__Order* order = sample_order(context.get(), 1);
    order->id = &id;
    if (submit_with_retries(context.get(), url, order)) return report_failure(context.get());
    std::cout << "accepted " << id << std::endl;
    context->destroy();
  }
  return 0;
}

int quote(const char* url, int quantity) {
  const Context context = client_context();
  ord__Order* order = sample_order(context.get(), quantity);
  LONG64 cents = 0;
  if (call_quote(context.get(), url, order, cents)) return report_failure(context.get());
  std::cout << cents << " cents\n";
  return 0;
}

}  // namespace orders
