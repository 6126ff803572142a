import json
from dataclasses import replace

import numpy as np
import pytest

from evorules._evaluation.papers import designs, published
from evorules._evaluation.papers.findings import reaches, true_of


def test_it_rebuilds_what_it_has_data_for_and_names_the_rest(call, write):
    write("streams/breast.csv", {"a": 60, "b": 40}, 5)
    write("streams/heart.csv", {"a": 50, "b": 50}, 12)
    write("streams/airlines.csv", {"a": 60, "b": 40}, 5)
    write("wide/dlbcl.csv", {"a": 30, "b": 15}, 20)
    printed = call("reproduce . --quick --l9 --keep-trials kept")
    for part in ("Table 3", "Table 8", "Table 9", "Tukey", "L9 study", "2019, Table 3", "holds"):
        assert part in printed.out
    assert "wide/yeoh, wide/lung: not found" in printed.err
    assert "Tables 4 to 7 and Figures 3 and 4: they need" in printed.out
    assert "3 splits are too few" in printed.out
    assert "streams/airlines: its 100 rows are fewer" in printed.out

    tables = json.loads(call("reproduce . --quick --keep-trials kept --json").out)["tables"]
    breast, (gp_new, formula) = tables[0]["rows"][0], tables[-1]["rows"][3:]
    assert breast[:2] == ["breast", "82.13 ± 0.72"]
    assert gp_new[:3] == ["dlbcl", "gp-new", "86.20 ± 7.84"]
    assert all(float(cell.split()[0]) > 80 for cell in (breast[2], formula[3]))


def test_a_sea_too_short_for_its_study_costs_only_the_study(call, write, monkeypatch):
    monkeypatch.setitem(published.STREAM_SETTINGS, "sea", (30, 2, 30, 5))
    write("streams/sea.csv", {"a": 60, "b": 40}, 3)
    out = call("reproduce . --quick").out
    assert "2018, Table 3" in out
    assert "they need at least 15,000 rows of streams/sea" in out


def test_the_papers_own_runs_on_sea_are_judged_as_its_tables_imply():
    study = designs.printed_sea_study()
    findings = designs.compare_sea(replace(study, times=study.means))
    verdicts = {claim.statement: claim.holds for claim in findings.claims}
    assert verdicts["2018: on sea, the signal-to-noise ratio depends most on attributes"]
    assert verdicts["2018: on sea, the best row is 2500/2/10/30"]
    assert not verdicts["2018: on sea, the mean accuracy depends most on base_rules"]
    [table_6] = [table for table in findings.tables if "Table 6" in table.title]
    cells = np.array([row[1:] for row in table_6.rows], dtype=float)
    assert cells[:, ::2] == pytest.approx(cells[:, 1::2], abs=0.006)


def test_the_printed_tables_give_the_speed_ups_that_the_paper_claims():
    seconds = np.array(list(published.STREAM_SECONDS.values()))
    assert (seconds[:, :1] / seconds[:, 1:]).mean(axis=0) == pytest.approx([2.3, 7.2], abs=0.1)


def test_a_claim_can_hold_fail_or_go_untested():
    assert reaches("", np.array([90.0]), np.array([0.885])).holds
    assert not reaches("", np.array([90.0]), np.array([0.875])).holds
    assert true_of("", {"a": True, "b": False}).evidence == "true of 1 of 2; not of b"
    assert [true_of("", {"a": True, "b": False}, share).holds for share in (0.5, 1)] == [
        True,
        False,
    ]
    assert true_of("", {}).holds is None


def test_a_folder_without_the_data_is_refused(call):
    assert "found none of the papers' data sets" in call("reproduce .", status=2).err
    assert "nowhere: not a folder" in call("reproduce nowhere", status=2).err
