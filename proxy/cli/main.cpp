// The rmproxy program.
#include "proxy/cli/command_line.h"

int main(int argc, char** argv) { return rmproxy::cli::run_command_line(argc, argv); }
