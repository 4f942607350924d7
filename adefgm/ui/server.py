"""Starting Streamlit on app.py, from any working directory."""

from streamlit import net_util
from streamlit.web import cli

from adefgm.root import ROOT


def serve(flags: list[str]) -> None:
    """Run until interrupted."""
    # A request from an unknown origin makes Streamlit ask an outside service for this machine's public
    # address, and no setting turns that off.
    net_util.get_external_ip = lambda: None  # type: ignore[assignment]
    cli.main(["run", str(ROOT / "app.py"), *flags], prog_name="streamlit")
