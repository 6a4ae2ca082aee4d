#pragma once

#include <map>
#include <memory>

#include "tidemark/recording/heap_model.hpp"

namespace tidemark::events {

/// Puts the recorder's figures for categories and steps in the metrics. Only the recorder knows a block's category,
/// because that may be found long after the allocation. Only the recorder's thread uses this class.
class CategoryGauges {
 public:
  CategoryGauges();
  ~CategoryGauges();

  /// A device gets its series once it has had a block with a category.
  void update(const recording::HeapModel& model);

 private:
  class Device;

  std::map<recording::TextId, std::unique_ptr<Device>> devices_;
};

}  // namespace tidemark::events
