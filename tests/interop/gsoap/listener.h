// The serving half of a peer, with a thread for each connection.
#pragma once

#include <stdatomic.h>

#include "peer.h"

extern struct tally {
  atomic_long delivered, faults, created, terminated;
} tally;

// Serves until a signal, the timeout, or COUNT deliveries on sequences that have all ended.
_Noreturn void serve(struct soap* listener);

// Counts a message, and writes its text to the --log file.
void deliver(const char* text);

// The program defines these two. Both run on the connection's thread.
void after_response(void);
void after_connection(void);
