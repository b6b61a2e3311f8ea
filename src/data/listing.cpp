#include "data/listing.h"

#include <ranges>
#include <unordered_set>
#include <utility>

#include "base/indices.h"
#include "base/random.h"

namespace onnxtune::data {
namespace {

/// Undoing a shuffle of this many takes a few seconds.
constexpr size_t kMostShuffled = size_t{1} << 28U;
/// What Random adds to its state for each number.
constexpr uint64_t kRandomStep = 0x9e3779b97f4a7c15;

Tensors join_pixels(std::span<const Entry> rows) {
  Tensors pixels;
  for (const Entry& row : rows) {
    pixels.push_back(row.read().front());
    if (pixels.back().shape() != pixels.front().shape())
      throw input_error("{}: differs in size from the rest of its batch", row.name);
  }
  return {concatenate(pixels)};
}

std::vector<size_t> rows_of_batches(std::span<const size_t> samples, size_t batch) {
  std::vector<size_t> rows;
  for (const size_t sample : samples)
    rows.append_range(std::views::iota(sample * batch, (sample + 1) * batch));
  return rows;
}

bool lacks_label(const Listing& listing, size_t row) {
  return (listing.labels.size() > 0 && listing.labels[row].empty()) ||
         (!listing.unannotated.empty() && listing.unannotated[row]);
}

size_t count_unlabelled(const Listing& listing) {
  if (listing.unannotated.empty()) return listing.labels.missing();
  return std::ranges::count_if(std::views::iota(size_t{0}, listing.rows),
                               [&](size_t row) { return lacks_label(listing, row); });
}

/// Turns ascending places among the labelled rows into places among all.
void pass_over_unlabelled(const Listing& listing, std::span<size_t> places) {
  auto next = places.begin();
  for (size_t row = 0, labelled = 0; next != places.end(); ++row) {
    if (!lacks_label(listing, row) && labelled++ == *next) *next++ = row;
  }
}

}  // namespace

std::vector<size_t> choose_subset(size_t total, size_t count, uint64_t seed) {
  if (count >= total) return indices(total);
  seed = ~seed;  // Not the order in which they are split later.
  std::unordered_set<size_t> chosen;
  if (total > kMostShuffled) {
    for (Random random(seed); chosen.size() < count;) chosen.insert(random.below(total));
  } else {
    // What shuffle() leaves in the first places, found by undoing its swaps from the last.
    for (size_t i = 0; i < count; ++i) chosen.insert(i);
    for (size_t size = count + 1; size <= total; ++size) {
      if (chosen.erase(Random(seed + (total - size) * kRandomStep).below(size)) > 0)
        chosen.insert(size - 1);
    }
  }
  std::vector<size_t> ascending(chosen.begin(), chosen.end());
  std::ranges::sort(ascending);
  return ascending;
}

RowChoice choose_rows(const Listing& listing, std::optional<size_t> count, uint64_t seed,
                      exec::Warnings& warnings) {
  const size_t usable = listing.rows - count_unlabelled(listing);
  const size_t batch = listing.batch;
  if (usable < batch) {
    throw input_error("{}: holds {}, and the model takes {} at a time", listing.name,
                      counted(usable, "sample"), batch);
  }
  if (usable % batch != 0) {
    warnings.warn(text("{}: the model takes batches of {}, which leaves {} unused", listing.name,
                       batch, counted(usable % batch, "sample")));
  }
  std::vector<size_t> rows =
      rows_of_batches(choose_subset(usable / batch, count.value_or(SIZE_MAX), seed), batch);
  if (usable < listing.rows) pass_over_unlabelled(listing, rows);
  return {std::move(rows), batch, listing.rows / batch};
}

RowChoice same_rows(const Listing& listing, const RowChoice& first) {
  const size_t found = listing.rows / listing.batch;
  if (found != first.found) {
    throw input_error("{} gives it {}, and the first model has {}", listing.name,
                      counted(found, "sample"), first.found);
  }
  if (first.batch == listing.batch && first.rows.back() < listing.rows) return first;
  std::vector<size_t> samples;
  for (size_t i = 0; i < first.rows.size(); i += first.batch)
    samples.push_back(first.rows[i] / first.batch);
  if (rows_of_batches(samples, first.batch) != first.rows) {
    throw input_error("{} has whole batches, and the first model's leave out rows without a label",
                      listing.name);
  }
  return {rows_of_batches(samples, listing.batch), listing.batch, found};
}

std::vector<Entry> open_rows(const Listing& listing, std::span<const size_t> rows,
                             std::vector<fs::path>& files) {
  if (listing.open_batches) return listing.open_batches(rows);
  std::vector<Entry> entries;
  for (size_t first = 0; first < rows.size(); first += listing.batch) {
    std::vector<Entry> batch;
    for (const size_t row : rows.subspan(first, listing.batch)) {
      batch.push_back(listing.open_row(row));
      if (!batch.back().file.empty()) files.push_back(std::exchange(batch.back().file, {}));
    }
    entries.push_back(batch.front());
    if (batch.size() > 1) entries.back().read = [batch] { return join_pixels(batch); };
  }
  return entries;
}

}  // namespace onnxtune::data
