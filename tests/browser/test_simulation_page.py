import re

import pandas as pd
from browser.driving import choose, visit, wait_idle

from adefgm.simulate import simulate


def f_score(page, estimator):
    return float(re.search(r"F (\d\.\d+)", page.locator(f".st-key-scores_{estimator}").inner_text())[1])


def test_changing_the_dependence_changes_the_scores_and_the_link_keeps_them(page, open_browser):
    visit(page, "/simulation")
    assert f_score(page, "pseudolikelihood") > 0.8
    for chart in ("true_network", "along_lambda", "precision_recall", "surface_0", "surface_1"):
        assert page.locator(f".st-key-{chart} .main-svg").count()

    choose(page, "Dependence", "Gaussian")
    straight = f_score(page, "glasso")
    choose(page, "Dependence", "U-shaped")
    assert straight > 0.7 > 0.4 > f_score(page, "glasso")
    assert f_score(page, "pseudolikelihood") > 0.6

    other = open_browser("dark")
    visit(other, page.url)
    assert f_score(other, "pseudolikelihood") == f_score(page, "pseudolikelihood")
    assert f_score(other, "glasso") == f_score(page, "glasso")


def test_a_cluster_table_can_be_downloaded_and_used_on_the_home_page(page):
    visit(page, "/simulation?p=12&n=100")
    choose(page, "Graph", "Clusters")
    assert page.locator(".st-key-category_curves .main-svg").count()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the table").click()
    pd.testing.assert_frame_equal(pd.read_csv(download.value.path()), simulate("clusters", p=12, n=100).table)

    page.get_by_role("button", name="Use it on the other pages").click()
    page.wait_for_url(lambda url: "/simulation" not in url)
    wait_idle(page)
    assert "X12" in page.get_by_test_id("stMain").text_content()
    assert "Cluster 2" in page.get_by_test_id("stMain").text_content()
