"""Starting Streamlit on app.py, and the one protection that .streamlit/config.toml cannot give."""

from streamlit import net_util
from streamlit.web import cli

from adefgm.root import ROOT

# A request from an unknown origin makes Streamlit ask an outside service for this machine's public
# address, and no setting turns that off. The pages import this module, so `streamlit run` is covered too.
net_util.get_external_ip = lambda: None  # type: ignore[assignment]


def serve(flags: list[str]) -> None:
    """Run until interrupted, from any working directory."""
    cli.main(["run", str(ROOT / "app.py"), *flags], prog_name="streamlit")
