"""The one progress bar: on standard error, on a terminal, and only once a job has taken a second."""

from tqdm import tqdm

_FORMATS = {
    "items": None,
    "share": "{desc}: {percentage:3.0f}%|{bar}| {elapsed} elapsed, {remaining} left",
    "open": "{desc}: {elapsed} elapsed",
}


def progress_bar(description: str, total: float | None, unit: str | None = None, *, shown: bool = True) -> tqdm:
    """A bar that counts ``unit``s, or shows a share if there is no unit, or the time if there is no total."""
    style = "open" if total is None else "items" if unit else "share"
    return tqdm(
        desc=description,
        total=total,
        unit=unit or "",
        bar_format=_FORMATS[style],
        disable=None if shown else True,
        delay=1.0,
        leave=False,
        smoothing=0.05,
        miniters=0,
    )
