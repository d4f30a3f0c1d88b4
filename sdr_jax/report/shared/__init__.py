"""The copy to share. Its template sees a fit's `Totals`, and never the model."""

from functools import cache

import jinja2

from sdr_jax import __version__
from sdr_jax.estimators.base import Estimator
from sdr_jax.report import templating
from sdr_jax.report.shared import disclosure
from sdr_jax.report.shared.totals import Totals


def html(model: Estimator) -> str:
    return _template().render(Totals.of(model)._asdict())


@cache
def _template() -> jinja2.Template:
    styles = ("base", "cards", "print")
    return templating.template(
        "shared.html", styles, script=None, version=__version__, rules=disclosure
    )
