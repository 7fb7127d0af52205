from pathlib import Path

import numpy as np


def test_a_report_holds_what_the_checks_found_and_exits_as_they_would(cli):
    result = cli("report sample:wrong_rule --verify --run --max-boxes 5 --out r.html")
    assert (result.status, result.out) == (1, "r.html\n")
    html = Path("r.html").read_text()
    assert "my_rules changes the outputs" in html and "--disable-pass pool_before_scaling" in html and "logits" in html


def test_expected_outputs_and_a_backend_are_checked(cli):
    assert cli("run sample:late_nan --out y.npz").status == 0
    np.savez("off.npz", **{name: np.zeros_like(array) + 7 for name, array in np.load("y.npz").items()})
    assert cli("report sample:late_nan --expect y.npz --max-boxes 5 --out r.html").status == 0
    assert cli("report sample:late_nan --expect off.npz --against numpy --max-boxes 5 --out r.html").status == 1
    assert "<h2>Compare</h2>" in (html := Path("r.html").read_text()) and ">0 of " in html


def test_a_run_that_is_refused_is_reported_too(cli):
    result = cli("report sample:solve --run --max-boxes 5 --out r.html")
    assert result.status == 3 and "MatrixSolve" in result.err
    assert "Not done" in Path("r.html").read_text()


def test_bad_input_leaves_an_earlier_report_alone(cli):
    Path("r.html").write_text("earlier")
    assert cli("report model.onnx --inputs none.npz --out r.html").status == 2
    assert Path("r.html").read_text() == "earlier"
