#include <gmock/gmock.h>

#include "exec/journal.h"
#include "support/models.h"
#include "support/rig.h"
#include "tune/stepwise.h"
#include "tune/tune.h"

namespace onnxtune::test {
namespace {

TEST(Resume, ScoresInTheJournalNeedNoSession) {
  Rig rig(dense_model(), random_tensor({60, 32}));
  rig.context.executor.set_journal(
      std::make_shared<exec::Journal>(rig.folder.path() / "journal", exec::Journal::Warn()));
  rig.context.executor.journal().start("test");
  const data::Samples& samples = rig.data.splits().search;
  const eval::Candidate real = rig.evaluator.candidate(rig.lowered({Format::kW8, Format::kW4}));
  const tasks::Scorer& scorer = rig.evaluator.scorer();
  const tasks::Fidelity measured = scorer.measure(rig.evaluator.score(real, samples), 0.95);

  const eval::Candidate unloadable{real.fingerprint, engine::DeferredSession([] {
                                     return engine().load(fs::path("missing"), 1);
                                   })};
  const tasks::Fidelity replayed = scorer.measure(rig.evaluator.score(unloadable, samples), 0.95);
  EXPECT_EQ(replayed.numbers, measured.numbers);
  EXPECT_EQ(replayed.intervals.at("sqnr_db").low, measured.intervals.at("sqnr_db").low);
  EXPECT_THROW(rig.evaluator.score(unloadable, rig.data.splits().held_out), EngineError);
  EXPECT_NE(rig.evaluator.candidate(rig.lowered({Format::kW4, Format::kW8}), 1).fingerprint,
            real.fingerprint);
}

TEST(Resume, ASearchThatIsStoppedAnywhereShipsOnlyWhatItTested) {
  for (const int polls : {0, 40, 400, 1500}) {
    Rig rig(dense_model(), random_tensor({200, 32}));
    std::atomic<int> left = polls;
    const tuning::Goal goal{
        {{.min_sqnr = 30}, rig.evaluator.task(), "model"}, {Pick::kSmallest}, 10'000};
    const tuning::TuneJob job{
        rig.source, "model",           goal,
        {},         rig.folder.path(), [&] { rig.should_stop = [&] { return left-- <= 0; }; }};
    const tuning::Findings findings = find_picks(
        job, rig.evaluator, eval::Timer(rig.source, rig.evaluator, 1), rig.context.warnings);

    const tuning::Trial shipped = findings.picks.at(0).shipped.value_or(tuning::Trial());
    EXPECT_EQ(shipped.fidelity.distinct.samples, rig.data.splits().held_out.size()) << polls;
    EXPECT_GE(rig.sqnr(findings.points.at(shipped.point).plan), 30) << polls;
    EXPECT_LT(shipped.bytes, 6000U) << polls;
    EXPECT_EQ(rig.context.executor.deadline().stop_reason() == exec::StopReason::kInterrupt,
              left < 0)
        << polls;
  }
}

TEST(Stepwise, RanksTheMostDamagedFirstByBothErrors) {
  const std::vector<tuning::RankedTensor> ranked =
      tuning::rank_activations({{"clean", {50, 40}},
                                {"exact", {stats::kExactDb, stats::kExactDb}},
                                {"inherits", {45, 10}},
                                {"not rounded", {std::nullopt, 0}},
                                {"own", {10, 25}}});
  using testing::FieldsAre;
  EXPECT_THAT(ranked, testing::ElementsAre(FieldsAre("own", 0.75), FieldsAre("inherits", 0.5625),
                                           FieldsAre("clean", 0), FieldsAre("exact", 0)));
}

}  // namespace
}  // namespace onnxtune::test
