#include "rewriter/files/device_code.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include <fmt/core.h>

#include "rewriter/isa/arch.hpp"
#include "rewriter/support/parallel.hpp"

namespace ffmafix {
namespace {

/// Work on an image takes some ten times its unpacked size.
constexpr std::uint64_t kMaxBytesInFlight = 24 << 20;

std::uint64_t total_size(const std::vector<Image>& images) {
  std::uint64_t total = 0;
  for (const Image& image : images) total += image.payload.size;
  return total;
}

/// Lets images start in order, each once the memory allows it.
class Admission {
 public:
  Admission(std::uint64_t total, const Progress& progress) : total_(total), progress_(progress) {}

  void start(std::size_t index, std::uint64_t bytes) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] {
      return index == next_ && (in_flight_ == 0 || in_flight_ + bytes <= kMaxBytesInFlight);
    });
    ++next_;
    in_flight_ += bytes;
    changed_.notify_all();
  }

  void finish(std::uint64_t bytes) {
    const std::lock_guard lock(mutex_);
    in_flight_ -= bytes;
    done_ += bytes;
    changed_.notify_all();
    if (progress_) progress_(done_, total_);
  }

 private:
  const std::uint64_t total_;
  const Progress& progress_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::size_t next_ = 0;
  std::uint64_t in_flight_ = 0, done_ = 0;
};

Status guarding_memory(const ImageWork& work, std::size_t index, unsigned threads) {
  try {
    return work(index, threads);
  } catch (const std::bad_alloc&) {
    return fail("there is not enough memory");
  }
}

}  // namespace

bool concerns(const Policy& policy, ImageKind kind, unsigned sm) {
  if (sm == 0) return true;
  if (kind != ImageKind::cubin) {
    // The driver compiles these for any later architecture too, and may do so with unknown code.
    if (policy.cards) {
      return std::ranges::any_of(*policy.cards, [&](const Card& card) { return sm <= card.sm; });
    }
    if (sm <= isa::sm_number(isa::kArchs.back())) return true;
  }
  return treatment_of(policy, sm) != Treatment::pass;
}

Treatment treatment_of(const Policy& policy, const Image& image) {
  // The driver may link cubins and PTX again, but not LTO IR. Cubins for unsupported cards come
  // with NVIDIA's device runtime; if the program has such code, the result of its link shows it.
  const bool unreadable = image.kind == ImageKind::lto_ir ||
                          (image.kind == ImageKind::cubin && !is_supported(image.sm));
  if (image.already_linked && unreadable) return Treatment::pass;
  if (image.kind == ImageKind::cubin && image.sm != 0) return treatment_of(policy, image.sm);
  return concerns(policy, image.kind, image.sm) ? Treatment::rewrite : Treatment::pass;
}

Failure in_image(Error error, const Image& image) {
  if (!image.architecture.empty()) error = in_file(std::move(error), image.architecture).value();
  if (!image.location.empty()) error = in_file(std::move(error), image.location).value();
  return Failure(std::move(error));
}

std::string full_name(std::string_view file, std::string_view location) {
  return location.empty() ? std::string(file) : fmt::format("{}({})", file, location);
}

Status for_each_image(const std::vector<Image>& images, const ImageWork& work,
                      const Progress& progress) {
  const std::uint64_t total = total_size(images);
  const std::uint64_t at_once = std::clamp<std::uint64_t>(total, 1, kMaxBytesInFlight);
  const unsigned cores = usable_cores();
  Admission admission(total, progress);
  return for_each_index(images.size(), cores, [&](std::size_t index) -> Status {
    const std::uint64_t bytes = images[index].payload.size;
    // An image's share of the cores is its share of the bytes that are worked on at once.
    const auto threads = unsigned((cores * std::min(bytes, at_once) + at_once - 1) / at_once);
    admission.start(index, bytes);
    const Status status = guarding_memory(work, index, threads);
    admission.finish(bytes);
    return status ? status : in_image(status.error(), images[index]);
  });
}

}  // namespace ffmafix
