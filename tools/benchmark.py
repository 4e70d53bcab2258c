"""Measures accuracy and speed against baselines, and prints a table.

Usage: tfboundary benchmark --suite=NAME --data=SOURCE

Suites:
  accuracy        Test error beside a softmax network; calibration; the exported file's agreement
  ablation        Validation error of the default recipe, and without each of its parts
  few_examples    Error with one, two and five stored examples a class, beside NCA and ProxyAnchor
  relevance       Error, and how often the nearest example is of the query's kind, beside plain DBS
  open_set        Flagging two unseen classes and junk pictures, then enrolling the classes
  nca_share       The same on validation rows, as NCA takes the boundary loss's place
  one_class       Flaws caught from the commonest class alone, and where, beside PatchCore
  text            Text through the exported file, beside logistic regression and SetFit
  few_shot        20-way one-shot error on the unseen classes of --test_data
  frozen          A preset for photos, exported, beside logistic regression on the same features
  teaching        Half the classes taught, from more and more examples, beside other methods
  corrections     What teaching the wrong answers does for other rows
  teaching_costs  The time of an answer and of an enrolment, at 300 examples
  table           AUC and error on a table, beside gradient boosting and exact 1-NN
  audit           Planted wrong labels among as many top suspects, beside cleanlab (needs it)
  audit_scale     The audit's time and memory, and the same for ten times the rows
  signals         Sound or motion beside a softmax: file, arena, a new speaker and new classes
  five_takes      Each speaker's words from five takes, exported; false triggers in --unrelated_data
  sound_encoders  Accuracy with the pretrained and the small encoder, as the takes grow
  training_speed  An epoch against a softmax network's
  many_classes    The same with 1,000 classes and 1,024 boundary rows
  race            Seconds to --target_error, beside pytorch-metric-learning (needs it, and PyTorch)
  costs           A fit, an epoch, selection, a cold start and a large query, against their floors
  commands        The whole train, export and report commands on photos, against their floors
  streaming       Time and memory for a tf.data stream, and for one ten times as long
  export          Error, size and latency of each quantisation; enrolling inside the graph
  enrolling       Enrolling test rows into each index, and ten times as many
  forest          A boundary forest on the raw inputs, beside exact 1-NN
  tree_speed      The compiled tree against Python, two threads against one, and ten times the rows
  indexes         Our indexes beside exact search, LSH and HNSW, on learned embeddings (needs FAISS)
  raw_indexes     The same on the raw inputs
"""

import json

from absl import flags

from tfboundary.commands import common_flags, console, files, printing
from tfboundary.errors import BoundaryError
from tfboundary.paths import write_atomically
from tfboundary.recipes import sources
from tfboundary.recipes.devices import start_tensorflow
from tfboundary.recipes.settings import Settings

_SUITES = [line.split()[0] for line in __doc__.splitlines() if line.startswith("  ")]
_PAPER_ENCODER_ONLY = ("race", "costs", "streaming")
_PLAIN_STEPS_ONLY = (*_PAPER_ENCODER_ONLY, "training_speed", "many_classes", "few_examples")
_SUITE = flags.DEFINE_enum("suite", None, _SUITES, "What to measure.", required=True)
_DATA = flags.DEFINE_string("data", None, "A source with training and test splits.", required=True)
_TEST_DATA = flags.DEFINE_string("test_data", None, "Test rows, if --data has no test split.")
_UNRELATED = flags.DEFINE_string(
    "unrelated_data", None, "Rows to flag, for frozen, teaching, text or five_takes."
)
common_flags.reading()
_OUT = flags.DEFINE_string("out", None, "Also keep the rows in this .json file, as they come.")
_SEEDS = flags.DEFINE_integer("seeds", 1, "How many seeds to train with.", 1)
_GROUPS = flags.DEFINE_integer(
    "groups", 2, "For relevance: merge the classes into these. 0: don't.", 0
)
_TARGET_ERROR = flags.DEFINE_float("target_error", 11.0, "For race: the percentage to reach.", 0)
_SETFIT = flags.DEFINE_string("setfit_python", None, "For text: a Python that has SetFit.")
_SETFIT_ROUNDS = flags.DEFINE_integer("setfit_rounds", 20, "For text: its num_iterations.", 1)
_MASKS = flags.DEFINE_string("masks", None, "For one_class: a folder of the flaws' masks.")
_SETTINGS = common_flags.declared(
    Settings, "preset", "encoder", "augment", "fine_tune", "bfloat16", "epochs", "max_examples"
)


def main() -> None:
    preset = {"preset": "few_shot"} if _SUITE.value == "few_shot" else {}
    settings = Settings.of(**_SETTINGS() | preset)
    if _SUITE.value in _PAPER_ENCODER_ONLY and (settings.encoder or "mlp") != "mlp":
        raise BoundaryError(f"{_SUITE.value} always uses the mlp encoder. Drop --encoder.")
    if _SUITE.value in _PLAIN_STEPS_ONLY and (settings.augment or settings.bfloat16):
        raise BoundaryError(f"{_SUITE.value} takes plain steps. Drop --augment and --bfloat16.")
    if _OUT.value:
        files.check_output(_OUT.value, ".json")
    if not _TEST_DATA.value and sources.split_to_use(_DATA.value, sources.TEST) is None:
        raise BoundaryError(f"{_DATA.value} has no test split. Pass --test_data.")
    reading = common_flags.reading_options()
    train = sources.read(_DATA.value, sources.TRAIN, None, **reading)
    test = sources.read(_TEST_DATA.value or _DATA.value, sources.TEST, train.spec, **reading)
    unrelated = (
        sources.read(other, sources.TEST, train.spec, require_labels=False)
        if (other := _UNRELATED.value)
        else None
    )

    start_tensorflow()
    from tfboundary.lab.benchmarks import suites

    inputs = suites.Inputs(_DATA.value, train, test, settings, _SEEDS.value, unrelated)
    machine, rows = suites.machine(), []
    setfit = suites.text.SetFit(_SETFIT.value, _SETFIT_ROUNDS.value) if _SETFIT.value else None
    options = _GROUPS.value, _TARGET_ERROR.value, setfit, _MASKS.value
    for row in suites.run_suite(_SUITE.value, inputs, *options):
        rows.append(row)
        if _OUT.value:
            result = {"suite": _SUITE.value, "machine": machine, "rows": rows}
            write_atomically(_OUT.value, json.dumps(result, indent=1).encode())
    print("; ".join(f"{name}: {value}" for name, value in machine.items()), end="\n\n")
    print(printing.markdown_table(rows))


if __name__ == "__main__":
    console.run(main)
