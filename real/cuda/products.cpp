#include "real/cuda/products.hpp"

#include <cublasLt.h>
#include <cublas_v2.h>

#include <array>
#include <map>

#include "real/cuda/runtime.hpp"

// cuBLAS stores columns first, so it is asked for the transposed result: the right operand times the left one, n x m.

namespace gputwin::real {
namespace {

constexpr float one = 1;
constexpr float zero = 0;

void check(cublasStatus_t status, std::string_view call) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw RunFailure(fmt::format("{} failed: {}", call, cublasGetStatusString(status)));
}

cudaDataType_t type_of(Precision precision) {
  if (precision == Precision::fp16) return CUDA_R_16F;
  return precision == Precision::bf16 ? CUDA_R_16BF : CUDA_R_32F;
}

using Layout = Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;

Layout make_layout(cudaDataType_t type, int rows, int columns, std::int32_t batch) {
  cublasLtMatrixLayout_t made = nullptr;
  check(cublasLtMatrixLayoutCreate(&made, type, rows, columns, rows), "cublasLtMatrixLayoutCreate");
  Layout layout(made);
  if (batch == 1) return layout;
  const std::int64_t stride = std::int64_t{rows} * columns;
  check(cublasLtMatrixLayoutSetAttribute(made, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch, sizeof batch),
        "setting a batch");
  check(cublasLtMatrixLayoutSetAttribute(made, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &stride, sizeof stride),
        "setting a stride");
  return layout;
}

/// fp8 has only this form: the first operand transposed and the second not. The scales keep their default of 1.
class Fp8Plan {
 public:
  Fp8Plan(cublasLtHandle_t library, const Product& product, std::uint64_t workspace_bytes)
      : first_(make_layout(CUDA_R_8F_E4M3, product.k, product.n, product.batch)),
        second_(make_layout(CUDA_R_8F_E4M3, product.k, product.m, product.batch)),
        result_(make_layout(CUDA_R_16BF, product.n, product.m, product.batch)) {
    cublasLtMatmulDesc_t operation = nullptr;
    check(cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F), "cublasLtMatmulDescCreate");
    operation_.reset(operation);
    const std::int32_t transposed = CUBLAS_OP_T;
    check(cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_TRANSA, &transposed, sizeof transposed),
          "setting a transpose");

    cublasLtMatmulPreference_t wishes = nullptr;
    check(cublasLtMatmulPreferenceCreate(&wishes), "cublasLtMatmulPreferenceCreate");
    const Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy> owner(wishes);
    check(cublasLtMatmulPreferenceSetAttribute(wishes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace_bytes,
                                               sizeof workspace_bytes),
          "setting a workspace");
    int found = 0;
    const std::string what =
        fmt::format("finding an fp8 kernel for {} x {} x {} x {}", product.batch, product.m, product.n, product.k);
    check(cublasLtMatmulAlgoGetHeuristic(library, operation, first_.get(), second_.get(), result_.get(), result_.get(),
                                         wishes, 1, &choice_, &found),
          what);
    if (found == 0) check(CUBLAS_STATUS_NOT_SUPPORTED, what);
  }

  void run(cublasLtHandle_t library, const void* first, const void* second, void* result,
           std::span<std::byte> workspace, cudaStream_t stream) const {
    check(
        cublasLtMatmul(library, operation_.get(), &one, first, first_.get(), second, second_.get(), &zero, result,
                       result_.get(), result, result_.get(), &choice_.algo, workspace.data(), workspace.size(), stream),
        "cublasLtMatmul");
  }

 private:
  Layout first_;
  Layout second_;
  Layout result_;
  Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy> operation_;
  cublasLtMatmulHeuristicResult_t choice_{};
};

}  // namespace

struct Products::Libraries {
  cudaStream_t stream = nullptr;
  std::span<std::byte> workspace;
  Owned<cublasHandle_t, cublasDestroy_v2> blas;
  Owned<cublasLtHandle_t, cublasLtDestroy> light;
  std::map<std::array<int, 4>, Fp8Plan> plans;
};

Products::Products(cudaStream_t stream, std::span<std::byte> workspace) : libraries_(new Libraries{stream, workspace}) {
  cublasHandle_t blas = nullptr;
  check(cublasCreate(&blas), "cublasCreate");
  libraries_->blas.reset(blas);
  // The order matters, since setting the stream resets the workspace.
  check(cublasSetStream(blas, stream), "cublasSetStream");
  check(cublasSetWorkspace(blas, workspace.data(), workspace.size()), "cublasSetWorkspace");
  cublasLtHandle_t light = nullptr;
  check(cublasLtCreate(&light), "cublasLtCreate");
  libraries_->light.reset(light);
}

Products::~Products() = default;

void Products::multiply(const Product& product, const std::byte* left, const std::byte* right, std::byte* result) {
  const auto [m, n, k, batch, transposed, precision] = product;
  if (precision == Precision::fp8) {
    cublasLtHandle_t light = libraries_->light.get();
    const auto plan =
        libraries_->plans.try_emplace({m, n, k, batch}, light, product, libraries_->workspace.size()).first;
    plan->second.run(light, right, left, result, libraries_->workspace, libraries_->stream);
    return;
  }
  const cublasOperation_t on_right = transposed == Transposed::right ? CUBLAS_OP_T : CUBLAS_OP_N;
  const cublasOperation_t on_left = transposed == Transposed::left ? CUBLAS_OP_T : CUBLAS_OP_N;
  const int right_pitch = transposed == Transposed::right ? k : n;
  const int left_pitch = transposed == Transposed::left ? m : k;
  const cudaDataType_t type = type_of(precision);
  const cublasComputeType_t compute = precision == Precision::tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
  if (batch == 1) {
    check(cublasGemmEx(libraries_->blas.get(), on_right, on_left, n, m, k, &one, right, type, right_pitch, left, type,
                       left_pitch, &zero, result, type, n, compute, CUBLAS_GEMM_DEFAULT),
          "cublasGemmEx");
    return;
  }
  check(cublasGemmStridedBatchedEx(libraries_->blas.get(), on_right, on_left, n, m, k, &one, right, type, right_pitch,
                                   std::int64_t{k} * n, left, type, left_pitch, std::int64_t{m} * k, &zero, result,
                                   type, n, std::int64_t{m} * n, batch, compute, CUBLAS_GEMM_DEFAULT),
        "cublasGemmStridedBatchedEx");
}

std::string cublas_version() {
  const std::size_t version = cublasLtGetVersion();
  return fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

}  // namespace gputwin::real
