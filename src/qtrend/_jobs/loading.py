"""Saved models of every kind."""

from pkgutil import resolve_name
from typing import Any

from qtrend._core import saving

# By name, so that loading one kind does not import the solvers of the others.
_READERS = {
    "decomposition": "qtrend._additive.saved_seasons:read_decomposition",
    "lasso": "qtrend._lasso.fit:read_lasso",
    "additive": "qtrend._additive.saved:read_additive",
    "trend": "qtrend._trend.saved:read_trend",
    "trends": "qtrend._trend.saved:read_trends",
}


def load(path: saving.FilePath) -> Any:
    """Read a model that `save` wrote, in this release or an earlier one. No code in it is run.

    Returns
    -------
    A fit of the class that was saved. It answers for new points exactly as that did. The file holds
    no rows, so `fitted`, `residuals` and whatever else needs them raise a `ValueError`.

    Raises
    ------
    ValueError
        For a file that is damaged, over 100 MB, or from a newer format.
    """
    record = saving.read(path)
    kind = record.text("kind")
    if kind not in _READERS:
        raise ValueError(
            f"{record.file} holds a model of the unknown kind {kind[:40]!r}; upgrade qtrend"
        )
    return resolve_name(_READERS[kind])(record)
