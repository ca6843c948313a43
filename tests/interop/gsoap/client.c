// An RM source for the orders contract, with a thread and a connection for each sequence. It
// succeeds only if every message was acknowledged, every echo matched and every sequence ended.
#include <pthread.h>
#include <signal.h>

#include "source.h"

struct caller {
  struct source source;
  pthread_t thread;
  int index;
};

static bool send_text(struct source* source, char* text) {
  if (!options.echo) return source_submit(source, text);
  char* reply;
  if (!source_echo(source, text, &reply)) return false;
  return (reply && strcmp(reply, text) == 0) || source_fail(source, "Echo returned another text");
}

static void* converse(void* argument) {
  struct caller* caller = argument;
  char* text = calloc(options.size + 64, 1);
  if (!text) abort();
  bool ok = source_open(&caller->source, options.echo);
  for (long n = 1; ok && n <= options.count; n++) {
    int length = sprintf(text, "gsoap-%d-%ld", caller->index, n);
    if (length < options.size) memset(text + length, 'x', options.size - length);
    ok = send_text(&caller->source, text);
  }
  if (ok) source_end(&caller->source);
  free(text);
  return NULL;
}

static void on_alarm(int number) {
  static const char line[] = "FAIL gsoap-client timed out\n";
  _exit(write(STDOUT_FILENO, line, sizeof line - 1) < 0 ? 2 : 1);
}

int main(int argc, char** argv) {
  read_options("client", argc, argv);
  if (!options.soap_version || options.one_way == options.echo) {
    finish(false, "error=a client cannot take 'any'");
  }
  signal(SIGALRM, on_alarm);
  alarm(options.timeout);

  struct caller callers[options.sequences];
  double start = now();
  for (int i = 0; i < options.sequences; i++) {
    callers[i] = (struct caller){.source = {new_context(true), options.url}, .index = i + 1};
    if (pthread_create(&callers[i].thread, NULL, converse, &callers[i])) {
      finish(false, "error=cannot start a thread");
    }
  }
  for (int i = 0; i < options.sequences; i++) {
    pthread_join(callers[i].thread, NULL);
    if (*callers[i].source.failure) finish(false, "error=%s", callers[i].source.failure);
  }
  double seconds = now() - start;
  long messages = options.count * options.sequences;
  finish(true, "messages=%ld seconds=%.3f per_second=%.0f", messages, seconds, messages / seconds);
}
