#include "engine/cuda/matmul.h"

#include <cstdint>

// cuBLASLt is column-major, where a row-major matrix is its own transpose. So it is asked for
// result' = right' left', with `right` as its A and `left` as its B.

namespace sweep::engine::cuda {
namespace {

using MatrixLayout = Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;
using MatmulDescription = Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy>;
using MatmulPreference = Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy>;

constexpr std::string_view planning_product = "plan a matrix product";

// `rows` and `columns` are the row-major matrix's as the product uses it.
MatrixLayout matrix_layout(cudaDataType type, Index rows, Index columns, bool transposed) {
  if (transposed) std::swap(rows, columns);
  return create_owned<MatrixLayout>(planning_product, cublasLtMatrixLayoutCreate, type, columns, rows, columns);
}

MatmulDescription describe_product(const Product& product) {
  // CUBLAS_COMPUTE_32F never rounds float inputs to TF32.
  auto description =
      create_owned<MatmulDescription>(planning_product, cublasLtMatmulDescCreate, CUBLAS_COMPUTE_32F, CUDA_R_32F);
  const auto set = [&](cublasLtMatmulDescAttributes_t attribute, auto value) {
    check(cublasLtMatmulDescSetAttribute(description.get(), attribute, static_cast<const void*>(&value), sizeof value),
          planning_product);
  };
  set(CUBLASLT_MATMUL_DESC_TRANSA, std::int32_t{product.right.transposed ? CUBLAS_OP_T : CUBLAS_OP_N});
  set(CUBLASLT_MATMUL_DESC_TRANSB, std::int32_t{product.left.transposed ? CUBLAS_OP_T : CUBLAS_OP_N});
  if (product.bias != nullptr) {
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, std::uint32_t{CUBLASLT_EPILOGUE_BIAS});
    set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, product.bias);
  }
  return description;
}

MatmulPreference product_preference() {
  auto preference = create_owned<MatmulPreference>(planning_product, cublasLtMatmulPreferenceCreate);
  const auto set = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
    check(cublasLtMatmulPreferenceSetAttribute(preference.get(), attribute, &value, sizeof value), planning_product);
  };
  set(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, std::uint64_t{32} << 20);
  // The other schemes round partial sums to the result's type.
  set(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  for (const auto alignment :
       {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
    set(alignment, std::uint32_t{64});
  }
  return preference;
}

struct ProductPlan {
  MatmulDescription description;
  MatrixLayout a;
  MatrixLayout b;
  MatrixLayout result;
  cublasLtMatmulHeuristicResult_t choice{};
  std::shared_ptr<void> workspace;
};

}  // namespace

Launch plan_product(Device& device, Lane lane, const Product& product) {
  const cudaDataType type = device.precision() == Precision::bf16 ? CUDA_R_16BF : CUDA_R_32F;
  const auto plan = std::make_shared<ProductPlan>(ProductPlan{
      describe_product(product), matrix_layout(type, product.depth, product.columns, product.right.transposed),
      matrix_layout(type, product.rows, product.depth, product.left.transposed),
      matrix_layout(product.result_is_float ? CUDA_R_32F : type, product.rows, product.columns, false)});

  // The heuristic's first choice is the same in every process, as the winner of a timing would not be.
  int found = 0;
  const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(device.cublas(), plan->description.get(), plan->a.get(),
                                                               plan->b.get(), plan->result.get(), plan->result.get(),
                                                               product_preference().get(), 1, &plan->choice, &found);
  if (status == CUBLAS_STATUS_NOT_SUPPORTED) return {};
  check(status, planning_product);
  if (found == 0) return {};
  plan->workspace = device.workspace(lane, plan->choice.workspaceSize);

  return [plan, product, handle = device.cublas(), stream = device.stream(lane)] {
    const float one = 1;
    const float zero = 0;
    check(cublasLtMatmul(handle, plan->description.get(), &one, product.right.data, plan->a.get(), product.left.data,
                         plan->b.get(), &zero, product.result, plan->result.get(), product.result, plan->result.get(),
                         &plan->choice.algo, plan->workspace.get(), plan->choice.workspaceSize, stream),
          "multiply matrices");
  };
}

}  // namespace sweep::engine::cuda
