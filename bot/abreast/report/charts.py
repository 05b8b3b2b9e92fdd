"""The chart library that the HTML report and the dashboard share."""

from importlib.util import find_spec
from pathlib import Path

from abreast.schema.errors import MachineError


def plotly_script() -> Path:
    """plotly.js, from the installed package, which is slow to import and need not be."""
    spec = find_spec("plotly")
    if spec and spec.origin:
        script = Path(spec.origin).parent / "package_data" / "plotly.min.js"
        if script.is_file():
            return script
    raise MachineError("Charts need the package plotly, which is missing or damaged. Run `pip install plotly`.")
