// What the gSOAP peers share: their contexts and their command line.
#pragma once

#include <stdbool.h>

#include "wsrmapi.h"

#define RM_ACTION(name) SOAP_NAMESPACE_OF_wsrm "/" name
#define ORDERS_ACTION(name) "urn:example:orders/" name

struct options {
  const char* role;
  const char* url;
  const char* rm;
  const char* soap;
  const char* pattern;
  int soap_version;  // As gSOAP counts: 1 or 2, and 0 for any.
  bool one_way;
  bool echo;
  long count;
  long sequences;
  long size;
  long timeout;
  bool stock;
  const char* forward;
  const char* log;
  const char* ready;
};

extern struct options options;

// Fills `options` as run.sh describes, or exits.
void read_options(const char* role, int argc, char** argv);

// Prints the run's one OK or FAIL line, and exits.
_Noreturn void finish(bool ok, const char* format, ...) __attribute__((format(printf, 2, 3)));

// A context that connects to 127.0.0.1 only; a `reliable` one has the Addressing and RM plugins.
struct soap* new_context(bool reliable);

// Saves a second serialisation and a poll for each call. --timeout still bounds the run.
void tune_for_speed(struct soap* soap);

double now(void);
