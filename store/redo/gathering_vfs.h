// An SQLite file system that makes one system call of many adjacent writes.
//
// SQLite writes each page of its log with two calls, which cost more than the rest of a commit.
// Promise: what was gathered is written before the file is synced, read, measured or closed, and
//          a failure to write it fails that call. So a commit is exactly as durable as before.
#pragma once

namespace rmproxy::store::sqlite {

// SQLite's own file system takes less than 128 KiB in one call.
inline constexpr int largest_transfer = 124 << 10;

// The name of such a file system on top of `base`, where null is the default one. It has no shared
// memory, so a connection must set exclusive locking first.
const char* gathering_vfs(const char* base);

}  // namespace rmproxy::store::sqlite
