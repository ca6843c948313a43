// One outbound sequence on gSOAP's wsrm plugin, with one message in flight and no resending.
// Each call returns false on failure, and leaves the cause in `failure`.
#pragma once

#include "peer.h"

struct source {
  struct soap* soap;
  const char* url;
  soap_wsrm_sequence_handle sequence;
  ULONG64 sent;
  char failure[400];
};

bool source_open(struct source* source, bool offer);
bool source_submit(struct source* source, char* text);
// `*reply` lasts until the next call.
bool source_echo(struct source* source, char* text, char** reply);
// Closes and terminates. Fails too if a message was never acknowledged.
bool source_end(struct source* source);
bool source_fail(struct source* source, const char* step);
