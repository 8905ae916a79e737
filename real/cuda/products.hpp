#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <string>

#include "real/device/device.hpp"

namespace gputwin::real {

/// Runs matrix products on one stream, with cuBLAS or in fp8 with cuBLASLt. All of them add up in fp32.
class Products : Pinned {
 public:
  /// `workspace` is device memory that the libraries may use for as long as this object lasts.
  Products(cudaStream_t stream, std::span<std::byte> workspace);
  ~Products();

  void multiply(const Product& product, const std::byte* left, const std::byte* right, std::byte* result);

 private:
  struct Libraries;
  std::unique_ptr<Libraries> libraries_;
};

std::string cublas_version();

}  // namespace gputwin::real
