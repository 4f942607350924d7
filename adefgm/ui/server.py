"""Starting Streamlit on app.py, and the one protection that .streamlit/config.toml cannot give."""

from threading import Thread

from streamlit import net_util
from streamlit.web import cli

from adefgm.root import ROOT

# A request from an unknown origin makes Streamlit ask an outside service for this machine's public
# address, and no setting turns that off. The pages import this module, so `streamlit run` is covered too.
net_util.get_external_ip = lambda: None  # type: ignore[assignment]


def serve(flags: list[str]) -> None:
    """Run until interrupted, from any working directory."""
    _start_first_fit()
    cli.main(["run", str(ROOT / "app.py"), *flags], prog_name="streamlit")


def _start_first_fit() -> None:
    """Fit the network that the app opens on, while the server starts and the browser loads its scripts."""
    # Imported late, so that `adefgm app --help` stays quick.
    from adefgm.datasets import default_tickers, load_stocks
    from adefgm.settings import Settings
    from adefgm.ui.fits import fit_task

    task = fit_task(load_stocks(default_tickers()), Settings())

    def keep_asking() -> None:
        while not task.ask().wait(1):
            pass

    Thread(target=keep_asking, daemon=True).start()
