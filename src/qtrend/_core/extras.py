"""Optional dependencies, and what to say when one is absent."""

from collections.abc import Iterator
from contextlib import contextmanager

_PACKAGES = {
    "cvxpy": "cvxpy",
    "images": "pillow tifffile imagecodecs",
    "sklearn": "scikit-learn",
    "tables": "openpyxl pyarrow python-calamine",
    "xarray": "xarray dask",
}


@contextmanager
def needs(extra: str, purpose: str) -> Iterator[None]:
    """Wrap the imports that belong to `extra`."""
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"{purpose} needs qtrend's {extra!r} extra; install it with "
            f"pip install {_PACKAGES[extra]} (or, in a clone, pip install '.[{extra}]')"
        ) from error
