#include <gmock/gmock.h>

#include "exec/journal.h"
#include "support/models.h"
#include "support/rig.h"
#include "tune/search.h"
#include "tune/stepwise.h"

namespace onnxtune::test {
namespace {

TEST(Resume, ScoresInTheJournalNeedNoSession) {
  Rig rig(dense_model(), random_tensor({60, 32}));
  rig.context.executor.set_journal(
      std::make_shared<Journal>(rig.folder.path() / "journal", Journal::Warn()));
  rig.context.executor.journal().start("test");
  const Samples& samples = rig.data.splits().search;
  const Candidate real = rig.bench.candidate(rig.lowered({Format::kW8, Format::kW4}), 1);
  const Tally measured = tally(rig.bench.score(real, samples));

  const Candidate unloadable{real.fingerprint,
                             DeferredSession([] { return engine().load(fs::path("missing"), 1); })};
  const Tally replayed = tally(rig.bench.score(unloadable, samples));
  EXPECT_EQ(replayed.total_noise, measured.total_noise);
  EXPECT_EQ(replayed.worst_channel_noise, measured.worst_channel_noise);
  EXPECT_EQ(replayed.divergence, measured.divergence);
  EXPECT_THROW(rig.bench.score(unloadable, rig.data.splits().held_out), EngineError);
  EXPECT_NE(rig.bench.candidate(rig.lowered({Format::kW4, Format::kW8}), 1).fingerprint,
            real.fingerprint);
}

TEST(Resume, ASearchThatIsStoppedAnywhereShipsOnlyWhatItTested) {
  for (const int polls : {0, 40, 400, 1500}) {
    Rig rig(dense_model(), random_tensor({200, 32}));
    std::atomic<int> left = polls;
    rig.should_stop = [&] { return left-- <= 0; };
    const Goal goal{.budget = {.min_sqnr = 30}, .picks = {Pick::kSmallest}, .float_bytes = 10'000};
    const Findings findings = search(rig.bench, goal, rig.folder.path());

    const Trial shipped = findings.picks.at(0).shipped.value_or(Trial());
    EXPECT_EQ(shipped.fidelity.tally.samples, rig.data.splits().held_out.size()) << polls;
    EXPECT_GE(rig.sqnr(findings.points.at(shipped.point).plan), 30) << polls;
    EXPECT_LT(shipped.bytes, 6000U) << polls;
    EXPECT_EQ(rig.context.executor.deadline().stop_reason() == StopReason::kInterrupt, left < 0)
        << polls;
  }
}

TEST(Stepwise, RanksTheMostDamagedFirstByBothErrors) {
  const std::vector<RankedTensor> ranked = rank_activations({{"clean", {50, 40}},
                                                             {"exact", {kExactDb, kExactDb}},
                                                             {"inherits", {45, 10}},
                                                             {"not rounded", {std::nullopt, 0}},
                                                             {"own", {10, 25}}});
  using testing::FieldsAre;
  EXPECT_THAT(ranked, testing::ElementsAre(FieldsAre("own", 0.75), FieldsAre("inherits", 0.5625),
                                           FieldsAre("clean", 0), FieldsAre("exact", 0)));
}

}  // namespace
}  // namespace onnxtune::test
