import re

import pytest

import leanfit
from tests.manual import PAGES, ROOT, run_page

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
def test_the_examples_run_and_draw_the_pictures(page, tmp_path):
    run_page(page, tmp_path)
    shown = re.findall(r"images/([\w.]+)", page.read_text("utf-8"))
    assert {path.name for path in tmp_path.iterdir()} == set(shown)


@each_page
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_covers_every_model_and_function():
    reference = (ROOT / "docs" / "api.md").read_text()
    assert [name for name in leanfit.__all__ if f":: leanfit.{name}\n" not in reference] == []
