import json
from html.parser import HTMLParser

import numpy as np
from matplotlib.figure import Figure

from bodyveil.studies.report import Report

HOSTILE = '"><script>alert(1)</script> 写真'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)


def test_users_text_stays_text_and_nothing_is_loaded_from_outside():
    report = Report(HOSTILE)
    report.heading(HOSTILE)
    report.paragraph(HOSTILE)
    report.bullets([HOSTILE])
    report.table([HOSTILE], [[HOSTILE]], HOSTILE)
    report.figure(Figure((1, 1)), HOSTILE)
    page = Page(report.html())
    assert "script" not in dict(page.tags)
    assert page.texts.count(HOSTILE) == 9
    assert dict(page.tags)["img"]["alt"] == HOSTILE
    assert dict(page.tags)["img"]["src"].startswith("data:image/png;base64,")


def test_numbers_are_strict_json_and_an_earlier_report_is_kept(tmp_path):
    numbers = {"r": np.float32("nan"), "rows": np.array([[1, 2]]), "path": tmp_path}
    first = Report("first \udcff").write(tmp_path / "new", "report", numbers)
    second = Report("second").write(tmp_path / "new", "report", {})
    assert "first" in first.read_text()
    assert second.with_suffix(".json").read_text() != first.with_suffix(".json").read_text()
    stored = json.loads(first.with_suffix(".json").read_text())
    assert stored == {"format_version": 1, "r": None, "rows": [[1, 2]], "path": str(tmp_path)}
