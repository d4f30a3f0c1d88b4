"""Better labels from many annotators: tells hard tasks from subjective ones."""

from importlib import import_module
from typing import TYPE_CHECKING

from sdr_jax.errors import ConvergenceWarning, FitError, InputError
from sdr_jax.estimators.registry import MODELS, PAIR_MODELS

if TYPE_CHECKING:  # for editors and type checkers
    from sdr_jax import evaluation as evaluation
    from sdr_jax import plots as plots
    from sdr_jax import report as report
    from sdr_jax import training as training
    from sdr_jax.data import read as read
    from sdr_jax.data import read_gold as read_gold
    from sdr_jax.data.pairs import read_pairs as read_pairs
    from sdr_jax.estimators.bradley_terry import BradleyTerry as BradleyTerry
    from sdr_jax.estimators.bradley_terry import NoisyBradleyTerry as NoisyBradleyTerry
    from sdr_jax.estimators.community import CommunityDawidSkene as CommunityDawidSkene
    from sdr_jax.estimators.dawid_skene import DawidSkene as DawidSkene
    from sdr_jax.estimators.factorization import (
        CategoricalFactorization as CategoricalFactorization,
    )
    from sdr_jax.estimators.glad import GLAD as GLAD
    from sdr_jax.estimators.hierarchical import HierarchicalSDR as HierarchicalSDR
    from sdr_jax.estimators.learning_from_crowds import LearningFromCrowds as LearningFromCrowds
    from sdr_jax.estimators.loading import load as load
    from sdr_jax.estimators.mace import MACE as MACE
    from sdr_jax.estimators.majority_vote import MajorityVote as MajorityVote
    from sdr_jax.estimators.one_coin import OneCoinDawidSkene as OneCoinDawidSkene
    from sdr_jax.estimators.pairwise import PairwiseSDR as PairwiseSDR
    from sdr_jax.estimators.pairwise.simulation import simulate_pairs as simulate_pairs
    from sdr_jax.estimators.schools_of_thought import SchoolsOfThought as SchoolsOfThought
    from sdr_jax.estimators.sdr import SDR as SDR
    from sdr_jax.estimators.simulation import simulate as simulate
    from sdr_jax.estimators.wisdom import MultidimensionalWisdom as MultidimensionalWisdom
    from sdr_jax.posterior import sample_posterior as sample_posterior

__version__ = "0.3.0"

# Imported on first use: JAX and scikit-learn take a second each, which `--help` should not pay.
_HOMES = {
    "read": "data",
    "read_gold": "data",
    "read_pairs": "data.pairs",
    "load": "estimators.loading",
    "simulate": "estimators.simulation",
    "simulate_pairs": "estimators.pairwise.simulation",
    "sample_posterior": "posterior",
    **{
        class_name: f"estimators.{module}" for module, class_name in (MODELS | PAIR_MODELS).values()
    },
}
_MODULES = ("evaluation", "plots", "report", "training")

__all__ = ["ConvergenceWarning", "FitError", "InputError", *_HOMES]


def __getattr__(name: str) -> object:
    if name in _MODULES:
        return import_module(f"sdr_jax.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'sdr_jax' has no attribute {name!r}")
    return getattr(import_module(f"sdr_jax.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, *_MODULES]
