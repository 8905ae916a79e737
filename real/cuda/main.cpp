#include "real/cuda/cuda_device.hpp"
#include "real/launch/rank_main.hpp"

int main(int argc, char** argv) {
  return gputwin::real::rank_main({argv + 1, argv + argc}, gputwin::real::cuda_backend());
}
