// Parses the command line and runs the command that it names.
#pragma once

namespace rmproxy::cli {

// Returns the exit code: 0 for success, 1 for failure and 2 for a wrong command line.
int run_command_line(int argc, const char* const* argv);

}  // namespace rmproxy::cli
