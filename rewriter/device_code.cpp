#include "rewriter/device_code.hpp"

#include <sched.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>

#include <fmt/core.h>

#include "rewriter/isa/arch.hpp"

namespace ffmafix {
namespace {

/// Work on an image takes several times its unpacked size.
constexpr std::uint64_t kMaxBytesInFlight = 64 << 20;

std::size_t usable_cores() {
  cpu_set_t cores;
  if (::sched_getaffinity(0, sizeof(cores), &cores) == 0) return CPU_COUNT(&cores);
  return std::max(1U, std::thread::hardware_concurrency());
}

/// Hands out the images in order.
class ImageQueue {
 public:
  ImageQueue(const std::vector<Image>& images, const Progress& progress)
      : images_(images), progress_(progress) {
    for (const Image& image : images) total_ += image.payload.size;
  }

  std::optional<std::size_t> take() {
    std::unique_lock lock(mutex_);
    const auto is_over = [&] { return next_ == images_.size() || !status_; };
    finished_.wait(lock, [&] {
      return is_over() || in_flight_ == 0 ||
             in_flight_ + images_[next_].payload.size <= kMaxBytesInFlight;
    });
    if (is_over()) return std::nullopt;
    in_flight_ += images_[next_].payload.size;
    return next_++;
  }

  void finish(std::size_t index, const Status& status) {
    const std::lock_guard lock(mutex_);
    in_flight_ -= images_[index].payload.size;
    done_ += images_[index].payload.size;
    if (!status && (status_ || index < failed_index_)) {
      status_ = in_image(status.error(), images_[index]);
      failed_index_ = index;
    }
    if (progress_) progress_(done_, total_);
    finished_.notify_all();
  }

  const Status& status() const { return status_; }

 private:
  const std::vector<Image>& images_;
  const Progress& progress_;
  std::mutex mutex_;
  std::condition_variable finished_;
  std::size_t next_ = 0, failed_index_ = 0;
  std::uint64_t in_flight_ = 0, done_ = 0, total_ = 0;
  Status status_;
};

void drain(ImageQueue& queue, const std::function<Status(std::size_t)>& work) {
  while (const auto index = queue.take()) {
    try {
      queue.finish(*index, work(*index));
    } catch (const std::bad_alloc&) {
      queue.finish(*index, fail("there is not enough memory"));
    }
  }
}

}  // namespace

bool concerns(const Policy& policy, ImageKind kind, unsigned sm) {
  if (sm == 0) return true;
  if (kind == ImageKind::ptx || kind == ImageKind::lto_ir) {
    // The driver compiles these for any later architecture too.
    if (policy.cards) {
      return std::ranges::any_of(*policy.cards, [&](const Card& card) { return sm <= card.sm; });
    }
    if (sm <= isa::sm_number(isa::kArchs.back())) return true;
  }
  return treatment_of(policy, sm) != Treatment::pass;
}

bool concerns(const Policy& policy, const Image& image) {
  // The driver may link cubins and PTX again, but not LTO IR. Cubins for unsupported cards come
  // with NVIDIA's device runtime; if the program has such code, the result of its link shows it.
  const bool unreadable = image.kind == ImageKind::lto_ir ||
                          (image.kind == ImageKind::cubin && !is_supported(image.sm));
  return !(image.already_linked && unreadable) && concerns(policy, image.kind, image.sm);
}

Failure in_image(Error error, const Image& image) {
  if (!image.architecture.empty()) error = in_file(std::move(error), image.architecture).value();
  if (!image.location.empty()) error = in_file(std::move(error), image.location).value();
  return Failure(std::move(error));
}

std::string full_name(std::string_view file, std::string_view location) {
  return location.empty() ? std::string(file) : fmt::format("{}({})", file, location);
}

Status for_each_image(const std::vector<Image>& images,
                      const std::function<Status(std::size_t)>& work, const Progress& progress) {
  ImageQueue queue(images, progress);
  std::vector<std::jthread> helpers;
  try {
    while (helpers.size() + 1 < std::min(usable_cores(), images.size())) {
      helpers.emplace_back([&] { drain(queue, work); });
    }
  } catch (const std::system_error&) {
    // The threads that could be started do all the work.
  }
  drain(queue, work);
  helpers.clear();
  return queue.status();
}

}  // namespace ffmafix
