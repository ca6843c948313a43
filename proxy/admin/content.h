// A message's exact content: as a file to download, and mended to be sent again.
//
// Threads: a worker, since each takes time for a large message.
#pragma once

#include <string>

#include "base/http.h"
#include "base/result.h"
#include "proxy/soap/limits.h"
#include "store/folder.h"
#include "store/records.h"

namespace rmproxy::admin {

enum class Extent { whole, envelope };

// A whole one with attachments is a MIME message, which a mail program opens.
http::Response as_download(store::DeliveryId id, const store::Message& message, Extent extent);

struct Mending {
  Bytes envelope;  // Empty if it stays as it is.
  std::string charset;
};

// It keeps its attachments and its HTTP headers. A large one gets a file of its own in `folder`.
Result<store::Message> mended(const store::Message& old, const Mending& mending,
                              const soap::Limits& limits, const store::Folder& folder);

}  // namespace rmproxy::admin
