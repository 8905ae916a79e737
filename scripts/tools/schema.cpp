#include <exception>
#include <iostream>

#include "formats/scenario_format.hpp"

int main() {
  // At this depth each key of an object has one line.
  constexpr int levels = 4;
  try {
    std::cout << gputwin::scenario_schema().indented(levels) << '\n';
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
