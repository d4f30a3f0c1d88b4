"""The one posterior that the fast fit climbs, NUTS samples and the NumPyro model writes out.

Its log is `log_prior`, plus each task's `log_likelihood`, plus the log shares of the workers'
schools. The three differ only in how they add up the responses.
"""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from sdr_jax.models.hierarchical import inference, prior
from sdr_jax.models.hierarchical.prior import LEVEL_WEIGHTS, Params, Scales, TaskPrior, Term
from sdr_jax.models.hierarchical.response.base import ResponseModel, Table
from sdr_jax.models.kernel import Leaf

QUEUE = "queue"  # the name of that covariate of a task

_LOG_WEIGHTS = np.log(LEVEL_WEIGHTS)


@dataclass(frozen=True)
class Density:
    """What decides the parameters' names and shapes. Equal ones share compiled code."""

    response: ResponseModel
    n_schools: int
    opinions: bool = False  # whether a task may be a matter of opinion

    @property
    def terms(self) -> dict[str, Term]:
        response = self.response
        return prior.all_terms(response.terms(), response.n_labels, self.n_schools, self.opinions)

    def imagined_tasks(self, worker_votes: np.ndarray, n_tasks: int) -> Float[np.ndarray, " truth"]:
        """A prior on the mix of truths: about a task for each worker, in the responses' own mix.

        The workers' many parameters can stand in for a label, which would then die out.
        """
        votes, per_label = worker_votes.sum(0), self.response.per_label
        mix = np.repeat(votes / votes.sum(), per_label) / per_label
        return (min(worker_votes.any(1).sum(), n_tasks / 2) * mix).astype(np.float32)

    def log_prior(self, params: Params, imagined: Float[Leaf, " truth"]) -> Array:
        """Up to a constant."""
        of_terms = jnp.stack([term.log_prior(params[name]) for name, term in self.terms.items()])
        return of_terms.sum() + self.log_imagined(params, imagined)

    def log_imagined(self, params: Params, imagined: Float[Leaf, " truth"]) -> Array:
        return imagined @ prior.log_label_mix(params, self.response.per_label)

    def responses(self, params: Params, scales: Scales, levels: Leaf | None = None) -> Table:
        """The log probability of every response, at the fit's levels of difficulty or at these."""
        return self.response.full_table(
            params, scales, scales.levels() if levels is None else levels
        )

    def truths(
        self,
        params: Params,
        log_weights: Float[Leaf, " level"] = _LOG_WEIGHTS,
        allows_opinions: Bool[Array, "2"] | bool = True,
        allows_open: Bool[Array, ""] | bool = True,
    ) -> TaskPrior:
        per_label = self.response.per_label
        return prior.task_prior(params, per_label, log_weights, allows_opinions, allows_open)

    def posterior(
        self,
        evidence: Float[Array, "school truth level task"],
        truths: TaskPrior,
        gold: Int[Array, " task"],
        queue: Float[Array, "label task"] | None,
    ) -> inference.Posterior:
        """`evidence` sums `responses` over what each school gave to each task."""
        return inference.task_posterior(evidence, truths, gold, self.response.per_label, queue)
