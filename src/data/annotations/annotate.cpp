#include "data/annotations/annotate.h"

#include <array>
#include <map>
#include <memory>
#include <utility>

#include "base/error.h"
#include "base/indices.h"
#include "data/annotations/image_names.h"
#include "data/annotations/image_truth.h"
#include "data/annotations/sources.h"
#include "data/annotations/yolo_config.h"

namespace onnxtune::data {
namespace {

/// The annotations of one listing, by row.
using RowAnnotations = std::map<size_t, ImageAnnotation>;

std::string_view format_name(AnnotationFormat format) {
  return std::array{"COCO", "YOLO", "VOC", "masks"}.at(std::to_underlying(format));
}

std::vector<std::string> names_of_rows(const Listing& listing, std::span<const size_t> rows) {
  std::vector<std::string> names;
  for (const size_t row : rows) names.push_back(listing.row_name(row));
  return names;
}

/// For labels that the user did not name, and may not want.
template <typename Work>
void suggesting_no_labels(bool suggest, const Work& work) {
  try {
    work();
  } catch (const InputError& error) {
    if (!suggest) throw;
    throw input_error("{}; @no-labels passes over the labels beside the images", error);
  }
}

/// The rows of a listing, by the place that holds their annotations.
std::map<fs::path, std::vector<size_t>> rows_by_place_beside(const Listing& listing) {
  std::map<std::string, fs::path> place_of_folder;
  std::map<fs::path, std::vector<size_t>> rows;
  for (size_t row = 0; row < listing.rows; ++row) {
    const std::string name = listing.row_name(row);
    const auto [place, is_new] =
        place_of_folder.try_emplace(name.substr(0, name.find_last_of("/\\") + 1));
    if (is_new) place->second = annotations_beside(listing.image_file(row));
    if (!place->second.empty()) rows[place->second].push_back(row);
  }
  return rows;
}

/// Gathers the annotations of a command's listings, which share one format and one list of
/// categories.
class Annotator {
 public:
  Annotator(std::span<Listing> listings, exec::Warnings& warnings)
      : listings_(listings), warnings_(&warnings), found_(listings.size()) {}

  /// Takes what a set says of some rows of a listing.
  void take(const AnnotationSet& set, size_t number, std::span<const size_t> rows) {
    Listing& listing = listings_[number];
    const std::vector<std::string> images = names_of_rows(listing, rows);
    const auto matches = about(set.path.string(), [&] { return match_images(images, set.names); });
    const size_t unmatched = std::ranges::count(matches, std::optional<size_t>());
    if (unmatched == rows.size() || !takes_format(set, number)) return;
    categories_->add_declared(set);
    listing.files.push_back(set.path);
    if (!set.names_file.empty()) listing.files.push_back(set.names_file);
    const bool lists_only_objects = set.format == AnnotationFormat::kYolo;
    for (size_t i = 0; i < rows.size(); ++i) {
      const std::optional<size_t> match = matches[i];
      if (!match) {
        if (lists_only_objects) found_[number][rows[i]] = {};
      } else if (claim(set, *match, images[i], number)) {
        categories_->add_used(set, found_[number][rows[i]] = set.read(*match));
      }
    }
    if (lists_only_objects && unmatched * 2 >= rows.size() && number < kScoredListings) {
      warnings_->warn(text("{} has no file for {} of the {}, which count as having no objects",
                           set.path.string(), unmatched, counted(rows.size(), "image")));
    }
  }

  /// Takes the boxes that lie beside a listing's images.
  void take_beside(size_t number, const fs::path& yolo_names) {
    for (const auto& [place, rows] : rows_by_place_beside(listings_[number])) {
      const auto set = open_annotations(place, names_of_rows(listings_[number], rows), yolo_names);
      if (set && set->format != AnnotationFormat::kMasks) take(*set, number, rows);
    }
  }

  /// `named` is what the user gave; empty if the annotations were found beside the images.
  void finish(const fs::path& named) {
    for (size_t i = 0; i < std::min(listings_.size(), kScoredListings); ++i)
      leave_out_the_rest(listings_[i], found_[i], named);
    const bool any = !std::ranges::all_of(found_, &RowAnnotations::empty);
    if (!any || !format_) return;
    const std::vector<Category> categories = categories_->finish();
    for (size_t i = 0; i < listings_.size(); ++i) {
      listings_[i].categories = categories;
      if (found_[i].empty()) continue;
      listings_[i].labels_found_beside = named.empty();
      attach(listings_[i], std::move(found_[i]), *format_);
    }
  }

 private:
  /// Each format numbers classes in its own way. Calibration can do without.
  bool takes_format(const AnnotationSet& set, size_t number) {
    const AnnotationFormat first = format_.value_or(set.format);
    format_ = first;
    if (set.format == first || number >= kScoredListings) return set.format == first;
    throw input_error("{}: is {}, and the other samples' labels are {}", set.path.string(),
                      format_name(set.format), format_name(first));
  }

  /// Splits often number their images alike, and one's labels must not pass for another's.
  bool claim(const AnnotationSet& set, size_t place, const std::string& image, size_t number) {
    const std::string& owner = owners_.try_emplace({set.path, place}, image).first->second;
    std::error_code error;
    if (owner == image || fs::equivalent(owner, image, error)) return true;
    if (number >= kScoredListings) return false;
    throw input_error("{}: '{}' fits both {} and {}", set.path.string(), set.names[place], owner,
                      image);
  }

  /// As for classes, but a set often has masks for only a few of its images.
  void leave_out_the_rest(Listing& listing, RowAnnotations& found, const fs::path& named) const {
    if (found.size() == listing.rows || (found.empty() && named.empty())) return;
    std::vector<size_t> missing = indices(listing.rows);
    std::erase_if(missing, [&](size_t row) { return found.contains(row); });
    const std::vector<std::string> names = names_of_rows(listing, missing);
    if (found.size() > missing.size() || (format_ == AnnotationFormat::kMasks && !found.empty())) {
      warnings_->warn(text("skipped {} without a label: {}", counted(names.size(), "sample"),
                           join_some(names, 3)));
      listing.unannotated.resize(listing.rows);
      for (const size_t row : missing) listing.unannotated[row] = true;
    } else if (named.empty()) {
      warnings_->warn(text(
          "the labels beside the images are not used: {} of the {} samples have none, such as {}",
          names.size(), listing.rows, names.front()));
      found.clear();
    } else {
      throw input_error("{}: has no label for {} ({} of the {} samples have none)", named.string(),
                        names.front(), names.size(), listing.rows);
    }
  }

  void attach(Listing& listing, RowAnnotations found, AnnotationFormat format) const {
    listing.describe = [first = std::move(listing.describe), file = listing.image_file, format,
                        found = std::make_shared<const RowAnnotations>(std::move(found)),
                        categories = categories_,
                        beside = listing.labels_found_beside](size_t row, Example& example) {
      if (first) first(row, example);
      const auto annotation = found->find(row);
      if (annotation == found->end()) return;
      const std::optional<Sides> sides = sides_of_image_file(file(row));
      if (!sides) return;  // Reading the sample fails too, and says why.
      suggesting_no_labels(beside, [&] {
        add_annotation(example, *sides, annotation->second, format, *categories);
      });
    };
  }

  std::span<Listing> listings_;
  exec::Warnings* warnings_;
  std::vector<RowAnnotations> found_;
  std::optional<AnnotationFormat> format_;
  std::shared_ptr<CategoryTable> categories_ = std::make_shared<CategoryTable>();
  std::map<std::pair<fs::path, size_t>, std::string> owners_;
};

bool can_be_annotated(const Listing& listing) { return listing.image_file && listing.batch == 1; }

void require_single_images(std::span<const Listing> listings, const fs::path& path) {
  for (const Listing& listing : listings.first(std::min(listings.size(), kScoredListings))) {
    if (listing.rows == 0 || can_be_annotated(listing)) continue;
    if (!listing.image_file) {
      throw input_error("{}: boxes and masks go with image files, and {} holds none", path.string(),
                        listing.name);
    }
    throw input_error("{}: boxes and masks need a model that takes one image at a time, not {}",
                      path.string(), listing.batch);
  }
}

/// Nothing for a file of classes.
std::optional<AnnotationSet> open_named(const fs::path& path, std::span<const Listing> listings) {
  std::vector<std::string> images;
  if (is_folder(path)) {
    require_single_images(listings, path);
    for (const Listing& listing : listings) {
      if (listing.image_file) images.append_range(names_of_rows(listing, indices(listing.rows)));
    }
  }
  std::optional<AnnotationSet> set = open_annotations(path, images, listings.front().yolo_config);
  if (!set && !images.empty()) {
    throw input_error(
        "{}: holds no .txt, .xml or .png file that is named as an image is, such as {}",
        path.string(), images.front());
  }
  return set;
}

}  // namespace

bool annotate(std::span<Listing> listings, const fs::path& path, exec::Warnings& warnings) {
  if (listings.empty()) return false;
  // A data.yaml names the classes, and leaves the files where convention has them.
  const bool beside = path.empty() || is_yolo_config(path);
  const std::optional<AnnotationSet> set = beside ? std::nullopt : open_named(path, listings);
  if (!beside && !set) return false;
  if (!path.empty()) require_single_images(listings, path);
  Annotator annotator(listings, warnings);
  for (size_t i = 0; i < listings.size(); ++i) {
    if (!can_be_annotated(listings[i])) continue;
    if (set) {
      annotator.take(*set, i, indices(listings[i].rows));
    } else {
      suggesting_no_labels(path.empty(), [&] {
        annotator.take_beside(i, path.empty() ? listings[i].yolo_config : path);
      });
    }
  }
  annotator.finish(path);
  return !path.empty();
}

}  // namespace onnxtune::data
