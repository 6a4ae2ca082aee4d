#pragma once

#include <cstdint>

#include "tidemark/element.hpp"

#include "backends/cuda/kernels/loop_nest.hpp"
#include "backends/interface/fold.hpp"

namespace tidemark::ops {

/// The arguments of the reduction kernels. A TAD (tensor along dimensions) is the elements that reduce to one result.
///
/// The work is divided into *items*, each of one TAD or a few neighbouring ones. A *team* of threads shares an item's
/// steps, and then merges its partial results. If there are too few items to fill the GPU, each is cut into *parts* for
/// different blocks, and a second kernel merges the parts. The order of all merging depends only on the plan.
struct ReductionPlan {
  enum class Direction : std::uint8_t {
    along,   ///< for rows: an item is one TAD, and a team is of neighbouring threads
    across,  ///< for columns: an item is `lanes` TADs of a run, and neighbouring threads take neighbouring items
    staged,  ///< for short TADs: an item is as many as fit shared memory, where threads take them whole
  };

  /// Takes a thread from one of its steps to the next without dividing, within the two innermost loops of a TAD.
  struct Stepper {
    Divisor plane;  ///< the steps of those two
    int extent;     ///< of the inner loop, or more than any part has
    int advance;    ///< along that loop
    Index offset;   ///< in elements, unless that passes the loop's end
    Index carry;    ///< what is added then
  };

  /// For `staged`, where a run is of evenly spaced groups of TADs. A row is a group of one, and the columns of a small
  /// matrix are the members of one group.
  struct Staging {
    Divisor members;
    int member_stride;
    int span;    ///< the elements from a group's first to its last
    int groups;  ///< in an item
  };

  /// Columns are read fastest if each row is a whole number of a warp's loads. So the first kernel, and the rest of the
  /// plan, may treat several rows as one long row. The second kernel then merges the partial results of each real
  /// column.
  struct RowMerging {
    int shift;      ///< a long row is 2 to the power of this rows
    int rows_left;  ///< after the last long row. The second kernel adds them
    Divisor columns;
  };

  /// The most that a part's result takes.
  static constexpr Index partial_bytes = 16;
  /// The shared memory that an item is staged in.
  static constexpr Index stage_bytes = 16384;
  /// How many TADs a thread takes together when they are not a pack.
  static constexpr int spread_lanes(Index width) { return width == 8 ? 2 : 4; }

  Fold fold;
  ElementType type;
  Direction direction;
  bool packed;  ///< whether a step loads widest_access bytes at once
  const void* elements;
  void* results;
  void* values;    ///< see Reducer::reduce
  void* partials;  ///< parts × result_count of them, if it has any

  // Where the TADs are. See TadRuns.
  Index result_count;
  Index run_length;
  Index run_stride;
  const Index* starts;
  Divisor start_count;
  LoopNest<1> repeats;

  Index tad_length;
  /// Through a TAD. If it is one loop of packs along the TAD, that may start and end anywhere: the kernel takes the
  /// elements outside whole, aligned packs singly.
  LoopNest<1> steps;
  Stepper stepper;

  Divisor items_per_run;
  Index item_count;
  int team_shift;  ///< a team is 2 to the power of this threads
  Divisor blocks_per_part;
  Index parts;
  int steps_per_part;
  int merging_shift;  ///< as team_shift, for the second kernel
  Staging staging;
  RowMerging row_merging;

  constexpr bool has_partials() const { return parts > 1 || row_merging.shift > 0; }
  constexpr Index scratch_bytes() const { return parts * result_count * partial_bytes; }
};

}  // namespace tidemark::ops
