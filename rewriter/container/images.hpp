#pragma once

#include <string>
#include <vector>

#include "rewriter/container/fatbin.hpp"

namespace ffmafix::container {

/// What can be done to an image where it lies.
enum class Reach {
  free,      ///< it may grow
  in_place,  ///< host code knows the address of its fatbin, which therefore may not grow
  hidden,    ///< host code knows its address and size, or it cannot be read at all
};

/// One piece of device code. It points into the file.
struct Image {
  /// Such as "k.o(fatbin 2)" or "offset 0x5a0"; empty for a file that is one image or one fatbin.
  std::string location;
  ImageKind kind = ImageKind::unknown;
  /// As its fatbin lists it: 90 and "sm_90a". Outside a fatbin, 0 and "".
  unsigned sm = 0;
  std::string architecture;
  Reach reach = Reach::free;
  ByteView fatbin;  ///< that holds it, if one does
  Payload payload;
  /// An input of a device link, as under `-rdc`.
  bool relocatable = false;
  /// Relocatable code that a linked file keeps beside the result of its device link.
  bool already_linked = false;
  /// Of PTX in a fatbin: the options of ptxas with which the driver compiles it.
  std::string_view options;
};

/// Every image in a cubin, PTX or Tile IR file, fatbin, object, archive, shared library or
/// executable, in an order that rewriting keeps. Those of one fatbin stand together. Nothing is
/// unpacked yet.
Result<std::vector<Image>> find_images(ByteView file);

/// Searches a file of any other format, such as LLVM bitcode, which spells its fatbins as text.
Result<std::vector<Image>> find_images_in_foreign_file(ByteView file);

}  // namespace ffmafix::container
