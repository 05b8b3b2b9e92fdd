"""The chart library that the HTML report and the dashboard share."""

from importlib.util import find_spec
from pathlib import Path

from abreast.schema.errors import MachineError


def plotly_script() -> Path:
    """plotly.js, from the installed package, which is slow to import and need not be."""
    spec = find_spec("plotly")
    script = Path(spec.origin).parent / "package_data" / "plotly.min.js" if spec and spec.origin else None
    if script is None or not script.is_file():
        raise MachineError("Charts need the package plotly, which is missing or damaged. Run `pip install plotly`.")
    return script
