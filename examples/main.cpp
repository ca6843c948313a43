#include <csignal>
#include <iostream>
#include <stdexcept>
#include <string>

#include "orders.h"

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);
  const std::string command = argc > 1 ? argv[1] : "";
  try {
    if (command == "serve" && argc == 3) return orders::serve(std::stoi(argv[2]));
    if (command == "quote" && argc == 4) return orders::quote(argv[2], std::stoi(argv[3]));
    if (command == "submit" && argc == 5) {
      return orders::submit(argv[2], std::stoll(argv[3]), std::stoll(argv[4]));
    }
  } catch (const std::logic_error&) {
    std::cerr << "A port, an id and a quantity are numbers.\n";
  }
  std::cerr << "Usage: " << argv[0]
            << " serve PORT | submit URL FIRST_ID LAST_ID | quote URL QUANTITY\n";
  return 2;
}
