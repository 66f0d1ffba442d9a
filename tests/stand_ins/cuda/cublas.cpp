// cuBLASLt, by the column-major definitions in its manual.

#include <cublasLt.h>

#include <array>
#include <cstring>

#include "tests/stand_ins/cuda/stand_in.h"

namespace {

struct StandInMatrix {
  cudaDataType type;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t leading;
};

struct StandInMatmul {
  std::int32_t transpose_a = CUBLAS_OP_N;
  std::int32_t transpose_b = CUBLAS_OP_N;
  std::uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const void* bias = nullptr;
};

// A matrix as the product uses it.
struct StandInOperand {
  bool is_bf16;
  std::int64_t rows, columns, row_step, column_step;

  StandInOperand(cublasLtMatrixLayout_t layout, std::int32_t operation) {
    const auto& matrix = *reinterpret_cast<StandInMatrix*>(layout);
    is_bf16 = matrix.type == CUDA_R_16BF;
    std::tie(rows, columns, row_step, column_step) = operation == CUBLAS_OP_N
                                                         ? std::tuple(matrix.rows, matrix.columns, 1L, matrix.leading)
                                                         : std::tuple(matrix.columns, matrix.rows, matrix.leading, 1L);
  }

  std::int64_t at(std::int64_t row, std::int64_t column) const { return row * row_step + column * column_step; }
};

cublasStatus_t copy_attribute(auto& field, const void* value, std::size_t bytes) {
  if (bytes != sizeof field) return CUBLAS_STATUS_INVALID_VALUE;
  std::memcpy(static_cast<void*>(&field), value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace

const char* cublasLtGetStatusString(cublasStatus_t /*status*/) { return "the stand-in refuses"; }
cublasStatus_t cublasLtCreate(cublasLtHandle_t* /*handle*/) { return CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasLtDestroy(cublasLtHandle_t /*handle*/) { return CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* /*preference*/) {
  return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t /*preference*/) {
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t /*preference*/,
                                                    cublasLtMatmulPreferenceAttributes_t /*attribute*/,
                                                    const void* /*value*/, std::size_t /*bytes*/) {
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type, std::uint64_t rows,
                                          std::uint64_t columns, std::int64_t leading) {
  const StandInMatrix matrix{type, static_cast<std::int64_t>(rows), static_cast<std::int64_t>(columns), leading};
  if (leading < matrix.rows) return CUBLAS_STATUS_INVALID_VALUE;
  *layout = reinterpret_cast<cublasLtMatrixLayout_t>(new StandInMatrix(matrix));
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  delete reinterpret_cast<StandInMatrix*>(layout);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* description, cublasComputeType_t /*compute*/,
                                        cudaDataType_t /*scale*/) {
  *description = reinterpret_cast<cublasLtMatmulDesc_t>(new StandInMatmul);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t description) {
  delete reinterpret_cast<StandInMatmul*>(description);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t description,
                                              cublasLtMatmulDescAttributes_t attribute, const void* value,
                                              std::size_t bytes) {
  auto& matmul = *reinterpret_cast<StandInMatmul*>(description);
  if (attribute == CUBLASLT_MATMUL_DESC_TRANSA) return copy_attribute(matmul.transpose_a, value, bytes);
  if (attribute == CUBLASLT_MATMUL_DESC_TRANSB) return copy_attribute(matmul.transpose_b, value, bytes);
  if (attribute == CUBLASLT_MATMUL_DESC_EPILOGUE) return copy_attribute(matmul.epilogue, value, bytes);
  if (attribute == CUBLASLT_MATMUL_DESC_BIAS_POINTER) return copy_attribute(matmul.bias, value, bytes);
  return CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t description,
                                              cublasLtMatrixLayout_t /*a*/, cublasLtMatrixLayout_t /*b*/,
                                              cublasLtMatrixLayout_t /*c*/, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t /*preference*/, int /*wanted*/,
                                              cublasLtMatmulHeuristicResult_t results[], int* found) {
  // An arbitrary gap, so that the tests reach the back end's way around one.
  const bool has_bias = reinterpret_cast<StandInMatmul*>(description)->bias != nullptr;
  if (has_bias && reinterpret_cast<StandInMatrix*>(d)->rows % 2 == 1) return CUBLAS_STATUS_NOT_SUPPORTED;
  results[0] = {};
  *found = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t description, const void* alpha,
                              const void* a_values, cublasLtMatrixLayout_t a_layout, const void* b_values,
                              cublasLtMatrixLayout_t b_layout, const void* beta, const void* /*c_values*/,
                              cublasLtMatrixLayout_t /*c_layout*/, void* d_values, cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* /*algorithm*/, void* /*workspace*/, std::size_t /*bytes*/,
                              cudaStream_t stream) {
  using namespace sweep::engine::cuda;
  const StandInMatmul matmul = *reinterpret_cast<StandInMatmul*>(description);
  const StandInOperand a(a_layout, matmul.transpose_a), b(b_layout, matmul.transpose_b), d(d_layout, CUBLAS_OP_N);
  if (a.columns != b.rows || a.rows != d.rows || b.columns != d.columns || a.is_bf16 != b.is_bf16 ||
      *static_cast<const float*>(alpha) != 1 || *static_cast<const float*>(beta) != 0) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  submit(stream, [=] {
    for (std::int64_t column = 0; column < d.columns; ++column) {
      for (std::int64_t row = 0; row < d.rows; ++row) {
        double sum = matmul.epilogue == CUBLASLT_EPILOGUE_BIAS ? read_value(matmul.bias, d.is_bf16, row) : 0;
        for (std::int64_t k = 0; k < a.columns; ++k) {
          sum += read_value(a_values, a.is_bf16, a.at(row, k)) * read_value(b_values, b.is_bf16, b.at(k, column));
        }
        write_value(d_values, d.is_bf16, d.at(row, column), sum);
      }
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}
