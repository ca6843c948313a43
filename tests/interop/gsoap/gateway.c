// A memory-only gateway from plain callers to an RM service, with a sequence for each connection.
// A caller is answered once the service has answered.
#include "listener.h"
#include "source.h"

static _Thread_local struct source onward;

static bool open_onward(void) {
  if (onward.soap) return true;
  onward = (struct source){new_context(true), options.forward};
  tune_for_speed(onward.soap);
  tally.created++;
  return source_open(&onward, options.echo);
}

int ord__Submit(struct soap* soap, char* text) {
  if (!open_onward() || !source_submit(&onward, text)) {
    return soap_receiver_fault(soap, onward.failure, NULL);
  }
  deliver(text);
  return soap_send_empty_response(soap, 202);
}

int ord__Echo(struct soap* soap, char* text, struct ord__EchoResponse* response) {
  if (!open_onward() || !source_echo(&onward, text, &response->text)) {
    return soap_receiver_fault(soap, onward.failure, NULL);
  }
  deliver(text);
  return SOAP_OK;
}

void after_response(void) {}

void after_connection(void) {
  if (!onward.soap) return;
  if (*onward.failure || !source_end(&onward)) {
    fprintf(stderr, "%s\n", onward.failure);
    tally.faults++;
  }
  tally.terminated++;
  soap_end(onward.soap);
  soap_free(onward.soap);
}

int main(int argc, char** argv) {
  read_options("gateway", argc, argv);
  if (!options.forward) finish(false, "error=a gateway needs --forward");
  serve(new_context(false));
}
