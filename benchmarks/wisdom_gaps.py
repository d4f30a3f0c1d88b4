"""Why MultidimensionalWisdom's figures differ from those that the SDR paper gives for MdWC.

    python -m benchmarks.wisdom_gaps datasets

- `adult`: the paper holds out a response of every worker, and we spare those who have only one.
  Holding those out too closes most of Table 4's gap. Table 3's is a few tasks.
- `face`: Table 4's six splits are easy ones, and the gap shrinks on 100. In Table 3 the number of
  dimensions moves accuracy by several points, and tuning cannot choose it.
- `relevance` is other data, on which even the majority vote is far above the paper's.
"""

import argparse
import logging
import sys
from collections.abc import Sequence

import pandas as pd

from benchmarks.public_sets import add_folder, markdown, present
from benchmarks.sdr_paper import SUBJECTIVE, study
from sdr_jax import MultidimensionalWisdom
from sdr_jax.evaluation import held_out, score

TABLE_4_SEED, TABLE_4_SPLITS = 1, 6


def with_error(accuracies: pd.Series) -> str:
    return f"{accuracies.mean():.3f} ± {accuracies.sem():.3f}"


def by_dimensions(data: pd.DataFrame, gold: pd.Series, n_splits: int) -> dict[str, object]:
    """What tuning can choose between, and what it has to go on."""
    rows = {}
    for n in (1, 2, 3):
        model = MultidimensionalWisdom(n_dimensions=n)
        rows[f"Gold, n_dimensions={n}"] = score(model.fit(data), gold)["accuracy"]
        accuracies = held_out(model, data, n_splits=n_splits)["accuracy"]
        rows[f"Held out, n_dimensions={n}"] = with_error(accuracies)
    return dict(sorted(rows.items()))


def from_every_worker(data: pd.DataFrame, seed: int) -> float:
    """A split as the paper has it. `held_out` spares the workers who have only one response."""
    held = data.groupby("worker").sample(1, random_state=seed)
    probas = MultidimensionalWisdom().fit(data.drop(held.index)).predict_responses(held)
    return (probas.idxmax(axis=1).to_numpy() == held["label"].to_numpy()).mean()


def by_protocol(data: pd.DataFrame, n_splits: int) -> dict[str, object]:
    ours = held_out(MultidimensionalWisdom(), data, n_splits=n_splits, random_state=TABLE_4_SEED)
    papers = pd.Series([from_every_worker(data, seed) for seed in range(n_splits)])
    sizes = data["worker"].value_counts()
    return {
        f"Table 4's {TABLE_4_SPLITS} splits": with_error(ours["accuracy"][:TABLE_4_SPLITS]),
        f"{n_splits} splits": with_error(ours["accuracy"]),
        f"{n_splits} splits, from every worker": with_error(papers),
        "Workers with one response": f"{(sizes == 1).sum()} of {len(sizes)}",
    }


def main(argv: Sequence[str] = ()) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_folder(parser)
    parser.add_argument("--splits", type=int, default=100)
    options = parser.parse_args(argv)
    logging.getLogger("sdr_jax").setLevel(logging.ERROR)
    columns = {}
    for name in present(options.folder, SUBJECTIVE):
        data, gold = study(options.folder, name)
        columns[name] = by_dimensions(data, gold, options.splits) | by_protocol(
            data, options.splits
        )
    print(markdown(pd.DataFrame(columns)))


if __name__ == "__main__":
    main(sys.argv[1:])
