"""`tidemark report --html` and `tidemark.report`, as a browser shows them."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import tidemark
from chromium import PROGRAM, Chromium
from requirements import require_tool

MIB = 2**20
AWKWARD = r"""</script><!--<script><b id="made">&amp;'{{data}}\x1b[2J 重み\xff"""


@pytest.fixture(scope="module")
def recordings(prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    subprocess.run([prefix / "libexec/tidemark/page_recordings", folder], check=True)
    return folder


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    require_tool(PROGRAM)
    tab = Chromium(tmp_path_factory.mktemp("profile"))
    yield tab
    tab.close()


@pytest.fixture
def show(prefix, recordings, browser, tmp_path):
    """Opens the page of some recordings. Afterwards it must have asked for nothing else, and broken no rule."""
    file = tmp_path / "report.html"

    def open_page(*names, **options):
        targets = [recordings / f"{name}.tidemark" for name in names]
        subprocess.run([prefix / "bin/tidemark", "report", "--html", file, *targets], check=True)
        browser.open(file, **options)
        return browser

    yield open_page
    assert browser.complaints == []
    assert browser.requests == [file.as_uri()]


def test_the_page_has_the_peak_and_the_findings_of_the_json(show, recordings):
    page = show("rank2")
    (finding,) = tidemark.report(recordings / "rank2.tidemark").findings
    card = page.text(".finding")
    for words in (finding.what, finding.detail, *finding.advice, "finetune.py:38", "out = model(**inputs)"):
        assert words in card
    assert "Held by __main__.history, a list of 40" in card
    peak = page.text("#peak-0")
    for words in ("Peak 12.8 GiB", "in step 40", "leaked 9.77 GiB", "parameters 1.00 GiB", "optimizer 512 MiB"):
        assert words in peak
    assert re.search(r"9\.77 GiB\s+40\s+finetune\.py:38", page.text("#owners"))


def test_the_timeline_explains_a_moment_in_each_stacking(show):
    page = show("rank2")

    def hover(across):
        page.mouse("Moved", page.box(".plot svg"), across)
        return page.text("#tooltip")

    assert re.search(r"in step \d+(.|\n)*optimizer\s+512 MiB\s+parameters\s+1.00 GiB", hover(0.5))
    page.click("#timeline button", "line")
    assert re.search(r"finetune.py:38\s+9.77 GiB", hover(0.999))
    page.click("#timeline button", "state")
    assert re.search(r"requested\s+11.3 GiB", hover(0.999))
    page.evaluate("document.querySelector('select').selectedIndex = 1")
    page.evaluate("document.querySelector('select').dispatchEvent(new Event('change'))")
    assert re.search(r"requested\s+64.0 MiB", hover(0.5))


def test_the_timeline_shows_what_is_off_the_device(show):
    page = show("overflowed")
    assert "384 MiB on the host" in page.text(".finding")
    assert len(page.texts(".band")) == 3
    page.mouse("Moved", page.box(".plot svg"), 0.5)
    assert re.search(r"offloaded\s+128 MiB\s+overflowed\s+256 MiB\s+on the device\s+1.00 GiB", page.text("#tooltip"))
    page.mouse("Moved", page.box(".plot svg"), 0.85)
    assert re.search(r"asleep\s+1.25 GiB\s+on the device\s+0 B", page.text("#tooltip"))
    page.click("#timeline .legend button", "asleep")
    assert len(page.texts(".band")) == 2


def test_the_timeline_zooms_and_hides_layers(show):
    page = show("rank2")
    whole = page.texts(".plot text")
    assert len(page.texts(".step")) == 40
    assert "heap's peak 12.7 GiB" in whole
    assert next(tick for tick in whole if tick.endswith(" s")).startswith("59"), "the idle start is left out"
    page.drag(page.box(".plot svg"), 0.5, 0.7)
    assert 9 <= len(page.texts(".step")) <= 15
    assert "heap's peak 12.7 GiB" not in page.texts(".plot text")
    page.click("#timeline button", "Show all")
    assert page.texts(".plot text") == whole

    assert len(page.texts(".area")) == 4
    page.click("#timeline .legend button", "activations")
    assert len(page.texts(".area")) == 3


def test_the_flame_graph_zooms_and_unfolds(show):
    page = show("rank2")
    whole = page.box(".flame")["width"]
    assert page.box(".flame button", "finetune.py:38")["width"] / whole == pytest.approx(10_000 / 13_056, abs=0.005)
    page.mouse("Moved", page.box(".flame button", "finetune.py:36"))
    assert re.search(r"1.17 GiB in 12 blocks(.|\n)*hidden = encode\(inputs\)", page.text("#tooltip"))

    page.click(".flame button", "finetune.py:36")
    assert page.box(".flame button", "finetune.py:36")["width"] == whole
    assert "finetune.py:38" not in page.text(".flame")
    assert "[transformers]" in page.text(".flame")
    page.click("#flame .choices button", "all")
    assert "training_step (trainer.py:4009)" in page.text(".flame")


def test_a_programs_text_stays_text(show):
    page = show("awkward")
    for part in (".finding", "#peak-0", "#timeline", ".flame", "#owners", "#heaps", "header"):
        assert AWKWARD in "".join(page.texts(part)), part
    page.mouse("Moved", page.box(".flame button", "made"))
    assert AWKWARD in page.text("#tooltip")
    assert page.texts("#made") == []
    assert page.evaluate("document.scripts.length") == 2


def test_the_policy_refuses_markup_and_fetches(show):
    page = show("idle")
    assert page.evaluate("try { document.body.innerHTML = '<b>'; 'allowed' } catch { 'refused' }") == "refused"
    assert page.evaluate("fetch('data:,x').then(() => 'allowed', () => 'refused')") == "refused"
    page.settle()
    assert "default-src 'none'" in json.dumps(page.complaints)
    page.complaints.clear()


def test_a_program_that_allocated_nothing_has_a_page(show):
    assert "no device memory is on record" in show("idle").text("main")


def test_a_crowded_recording_has_a_small_page_that_says_what_it_leaves_out(show, tmp_path):
    page = show("crowded")
    assert (tmp_path / "report.html").stat().st_size < 8 * MIB
    assert "Smaller owners have another" in page.text("#owners")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_page_is_readable_in_either_scheme_and_on_a_phone(show, scheme):
    page = show("rank2", width=400, scheme=scheme)
    assert page.evaluate("document.documentElement.scrollWidth") <= 400

    def luminance(selector, part):
        colour = page.evaluate(f"getComputedStyle(document.querySelector({selector!r})).{part}")
        channels = [((int(value) / 255 + 0.055) / 1.055) ** 2.4 for value in re.findall(r"\d+", colour)]
        return 0.05 + sum(weight * value for weight, value in zip((0.2126, 0.7152, 0.0722), channels, strict=True))

    card = luminance("section", "backgroundColor")
    assert (card > 0.5) == (scheme == "light")
    for selector in ("h2", ".muted", ".place", ".verdict"):
        text = luminance(selector, "color")
        assert max(card, text) / min(card, text) >= 4.5, selector


def test_the_page_of_a_job_shows_the_rank_that_stands_out(show):
    page = show("rank0", "rank1", "rank2", "rank3")
    assert re.search(r"rank 2 stands out(.|\n)*\+9.77 GiB\s+finetune.py:38", page.text("#ranks"))
    assert "rank 2" in page.text(".finding")
    assert "Peak 12.8 GiB" in page.text("#peak-0")


def test_a_notebook_shows_the_page_in_a_sandbox(browser, recordings, tmp_path):
    notebook = tmp_path / "notebook.html"
    notebook.write_text(tidemark.report(recordings / "awkward.tidemark")._repr_html_(), encoding="utf-8")
    browser.open(notebook)
    assert AWKWARD in browser.text("#owners")
    assert browser.texts(".area")
    assert browser.evaluate("try { parent.document.title; 'reached' } catch { 'apart' }") == "apart"
    assert browser.complaints == []


def test_python_has_the_commands_report(prefix, recordings):
    file = recordings / "rank2.tidemark"

    def printed(*options):
        return subprocess.check_output([prefix / "bin/tidemark", "report", file, *options], text=True)

    report = tidemark.report(file)
    assert f"{report}\n" == printed()
    assert report.json == json.loads(printed("--json"))
    leak, peak = report.findings[0], report.peaks[0]
    assert (leak.kind, leak.file, leak.line, leak.bytes) == ("leak", "/src/finetune.py", 38, 10_000 * MIB)
    assert (peak.step, peak.categories["parameters"]) == (40, 1024 * MIB)
    assert peak.owners[0].source == "out = model(**inputs)"


def test_python_reports_on_a_job(recordings):
    report = tidemark.report(recordings.glob("rank*.tidemark"))
    assert report.json["outlier"]["rank"] == 2
    assert [finding.processes for finding in report.findings] == ["rank 2"]
    assert report.peaks[0].bytes == 13_056 * MIB


@pytest.mark.parametrize("name", ["--json", "1"])
def test_python_takes_any_name_for_a_file(recordings, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    Path(name).write_bytes((recordings / "rank0.tidemark").read_bytes())
    report = tidemark.report(name)
    monkeypatch.chdir(recordings)
    assert "finetune.py" in str(report)


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("missing.tidemark", "missing.tidemark"),
        (__file__, "not a"),
        ([], "no recording"),
        (7, "not the path"),
        ("a\0", "not the path"),
    ],
)
def test_python_raises_the_packages_own_errors(path, cause):
    with pytest.raises(tidemark.InvalidInputError, match=cause):
        tidemark.report(path)
