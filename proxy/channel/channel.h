// What the stages remember from one message to the next.
//
// Threads: any.
#pragma once

#include "proxy/channel/addressees.h"
#include "proxy/channel/authenticator.h"
#include "proxy/channel/contexts.h"
#include "proxy/channel/posted_answers.h"
#include "proxy/channel/trace.h"

namespace rmproxy::channel {

struct Channel {
  void restore(const std::vector<store::SecurityRecord>& records, bool is_all) {
    contexts.restore(records, is_all);
    for (const store::SecurityRecord& record : records) replays.restore(record);
  }

  void expire(Instant now, const Owns& owns) {
    contexts.expire(now, owns);
    replays.expire(now, owns);
  }

  Unsaved unsaved;
  Contexts contexts{unsaved};
  Replays replays{unsaved};
  Authenticator authenticator{replays};
  Addressees addressees;
  PostedAnswers posted;
  Tracer tracer;
};

}  // namespace rmproxy::channel
