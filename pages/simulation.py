from adefgm.ui.shell import open_page

open_page("Simulation lab")
