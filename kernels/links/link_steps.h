// The kernels of the link checks. Each runs on the device of its stream, and its lengths are multiples of four words.
#pragma once

#include <span>

#include "kernels/core/cuda.h"
#include "kernels/core/frame.h"
#include "kernels/links/links.h"

namespace gpusoak {

/// What the comparisons on one stream have seen.
struct LinkScore {
  uint32_t failures;
  uint32_t last_failed_trial;  ///< counted from 1
  uint32_t has_wrong_word;
  WrongLinkWord wrong_word;
};

/// Where a kernel runs.
struct Queue {
  cudaStream_t stream;
  uint32_t sm_count;
};

void enqueue_fill(std::span<Word> words, const Input& data, const Queue& queue);
/// By loads and stores. Either side may be another card's memory.
void enqueue_move(std::span<Word> to, const Word* from, const Queue& queue);
/// The same by atomic additions, in such a way that a wrong old value spoils the result too.
void enqueue_atomic_move(std::span<Word> to, const Word* from, const Queue& queue);
/// `words` should hold `data` from `first_index` on. `frame` gives the trial's number.
void enqueue_link_comparison(std::span<const Word> words, const Input& data, uint32_t first_index, const Frame& frame,
                             LinkScore* score, const Queue& queue);

}  // namespace gpusoak
