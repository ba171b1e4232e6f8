// One elimination step on a complex FP64 matrix, in place. A block of 2 x 32 x 8 threads (real or imaginary part,
// column, row) updates one patch, and the matrix is stored patch by patch, so that each patch is a tile. A kernel like
// this was reported to get about 5% of its blocks wrong. Its grid was twice as wide as it should be: two blocks
// updated each patch, which does no harm as long as both read before either writes.
#include "kernels/core/tile.cuh"

namespace gpusoak::checks::gauss_jordan {
namespace {

constexpr uint32_t kColumns = 32;
constexpr uint32_t kRows = 8;
constexpr uint32_t kPatchDoubles = 2 * kColumns * kRows;

struct Complex {
  double real;
  double imaginary;
};

class Matrix {
 public:
  GPUSOAK_SHARED explicit Matrix(const Problem& problem) : seed_(problem.seed), order_(32U << problem.variant) {}

  GPUSOAK_SHARED uint32_t order() const { return order_; }
  GPUSOAK_SHARED uint32_t patches_across() const { return order_ / kColumns; }
  GPUSOAK_SHARED uint32_t pivot() const { return static_cast<uint32_t>(seed_) & (order_ - 1); }
  /// In [1, 2), so that no pivot is small.
  GPUSOAK_SHARED double initial(uint32_t index) const { return 1 + Dice(seed_, index).unit(); }

  GPUSOAK_SHARED uint32_t index(uint32_t row, uint32_t column) const {
    const uint32_t patch = row / kRows * patches_across() + column / kColumns;
    return patch * kPatchDoubles + (row % kRows * kColumns + column % kColumns) * 2;
  }

  /// One part of an element after the step. The pivot's row and column, which every block reads, stay as they are.
  template <class Read>
  GPUSOAK_SHARED double eliminated(uint32_t row, uint32_t column, uint32_t part, Read read) const {
    const auto element = [&](uint32_t r, uint32_t c) { return Complex{read(index(r, c)), read(index(r, c) + 1)}; };
    const Complex p = element(pivot(), pivot());
    const Complex left = element(row, pivot());
    const Complex above = element(pivot(), column);
    const double norm = fma(p.real, p.real, p.imaginary * p.imaginary);
    const Complex factor{fma(left.real, p.real, left.imaginary * p.imaginary) / norm,
                         fma(left.imaginary, p.real, -(left.real * p.imaginary)) / norm};
    const double product = part == 0 ? fma(factor.real, above.real, -(factor.imaginary * above.imaginary))
                                     : fma(factor.real, above.imaginary, factor.imaginary * above.real);
    return read(index(row, column) + part) - product;
  }

  GPUSOAK_SHARED bool changes(uint32_t row, uint32_t column) const { return row != pivot() && column != pivot(); }

 private:
  uint64_t seed_;
  uint32_t order_;
};

__global__ void write_matrix(Frame frame) {
  const Matrix matrix(frame.problem());
  for (const uint32_t i : Share(threadIdx.x, kPatchDoubles)) {
    const uint32_t index = blockIdx.x * kPatchDoubles + i;
    reinterpret_cast<double*>(frame.output)[index] = matrix.initial(index);
  }
}

__global__ void __launch_bounds__(kPatchDoubles) gauss_jordan(Frame frame) {
  const Tile tile(frame, blockIdx.z * gridDim.y + blockIdx.y);
  const Matrix matrix(frame.problem());
  auto* const elements = reinterpret_cast<double*>(frame.output);
  const uint32_t column = blockIdx.y * kColumns + threadIdx.y;
  const uint32_t row = blockIdx.z * kRows + threadIdx.z;
  if (!matrix.changes(row, column)) return;
  elements[matrix.index(row, column) + threadIdx.x] =
      matrix.eliminated(row, column, threadIdx.x, [&](uint32_t index) { return elements[index]; });
}

template <uint32_t kGridWidth>
Geometry geometry(const Problem& problem) {
  const Matrix matrix(problem);
  return {{kGridWidth, matrix.patches_across(), matrix.order() / kRows}, {2, kColumns, kRows}};
}

void reference(const Problem& problem, uint32_t tile, std::span<Word> out) {
  const Matrix matrix(problem);
  const auto read = [&](uint32_t index) { return matrix.initial(index); };
  for (uint32_t i = 0; i < kPatchDoubles; ++i) {
    const uint32_t column = tile % matrix.patches_across() * kColumns + i / 2 % kColumns;
    const uint32_t row = tile / matrix.patches_across() * kRows + i / 2 / kColumns;
    put(out.data(), i,
        matrix.changes(row, column) ? matrix.eliminated(row, column, i % 2, read) : read(tile * kPatchDoubles + i));
  }
}

Shape shape(const Problem& problem) {
  const Matrix matrix(problem);
  const uint32_t patches = matrix.patches_across() * (matrix.order() / kRows);
  return {.tile_words = 2 * kPatchDoubles, .tiles = patches, .slots = patches};
}

const Registration registration({
    .name = "gauss_jordan",
    .summary = "an elimination step on a complex FP64 matrix, in place",
    .forms = {{.code = FixedGrid{gauss_jordan, geometry<1>, write_matrix}},
              {.name = "duplicate_blocks",
               .code = FixedGrid{gauss_jordan, geometry<2>, write_matrix},
               .role = Reproducer{"the grid's x is 2, so two blocks update each element"}}},
    .variants = {{"n32"}, {"n64"}, {"n128"}, {"n256"}, {"n512"}, {"n1024"}},
    .shape = shape,
    .reference = reference,
});

}  // namespace
}  // namespace gpusoak::checks::gauss_jordan
