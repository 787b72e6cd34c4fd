"""Print what `evaluate` found."""

from dataclasses import asdict

import numpy as np

from dgawatch.output import Format, print_jsonl
from dgawatch.terminal.table import print_table
from models.classical.opinions import METHOD_TITLES
from models.gases import FAULTS
from models.learning.cases import Cases
from models.learning.evaluation import score
from models.learning.model import Diagnosis
from models.learning.validation import classical_answers, honesty


def print_evaluation(
    cases: Cases, classes: tuple[str, ...], diagnosis: Diagnosis, output: Format
) -> None:
    answers = {"pnn": np.array(classes)[diagnosis.fault]}
    if classes == FAULTS:
        answers |= classical_answers(cases.samples)
    scores = {method: score(cases.labels, said) for method, said in answers.items()}
    trust = honesty(cases.labels, classes, diagnosis)
    if output is Format.jsonl:
        records = [{"method": method} | asdict(each) for method, each in scores.items()]
        print_jsonl([records[0] | asdict(trust), *records[1:]])
        return

    confusion = scores["pnn"].confusion
    print_table(
        f"Accuracy on {len(cases):,} cases, in %, with the recall of each class",
        ["Method", "Right", "95% range", "Family", "Macro-F1", *confusion],
        [
            [
                METHOD_TITLES.get(method, "PNN"),
                f"{100 * each.accuracy:.1f}",
                "-".join(f"{100 * end:.0f}" for end in each.interval),
                *(f"{100 * share:.1f}" for share in (each.family_accuracy, each.macro_f1)),
                *(f"{100 * recall:.0f}" for recall in each.recall.values()),
            ]
            for method, each in scores.items()
        ],
    )
    print_table(
        "The PNN's answers for each label",
        ["Label", *next(iter(confusion.values()))],
        [[label, *counts.values()] for label, counts in confusion.items()],
    )
    print(
        f"Calibration error {trust.calibration_error:.3f}. The plausible set held the label "
        f"{trust.coverage:.0%} of the time,\nwith {trust.plausible_classes:.1f} classes on average."
        f" {trust.unfamiliar:.0%} of the cases were unfamiliar."
    )
