import base64
import io
import re
from html.parser import HTMLParser

import numpy as np
import onnx
import pytest

import passlens
from sample_models import SAMPLES
from viz.report import report as reporting
from viz.report.withholding import without_values

HOSTILE = '</title></pre><script>alert(1)</script><img src=x id="evil">&lt;'


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


def with_secrets():
    """Each place where a file keeps a weight has digits that nothing else in a report has."""
    return passlens.load(
        onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 21, "ai.onnx.ml": 3]>
        main (float[1,2] x) => (float[1,2] y, float[1,1] z) <float[2] w = {0.4171, 0.4172}, int8[2] q = {117, 119}> {
            a = Constant<value = float[1] {0.4173}>()
            b = Constant<value_float = 0.4174>()
            folded = Mul(a, b)
            bytes = Cast<to = 1>(q)
            s = Sum(x, w, folded, bytes)
            y = Log(s)
            z = ai.onnx.ml.LinearRegressor<coefficients = [0.4175, 0.4176]>(x)
        }""")
    )


def test_weights_are_left_out_unless_asked_for():
    compilation = with_secrets().compile()
    findings = [compilation.find_nan({"x": np.float32([[-500, 1]])})]
    secrets = ["0.4171", "0.4173", "0.4174", "0.4175", "0.17418", "117, 119"]
    plain, whole = (passlens.report(compilation, findings, weights=x).html for x in (False, True))
    assert [secret for secret in secrets if secret in Parsed(plain).text] == []
    assert [secret for secret in secrets if secret not in Parsed(whole).text] == []
    assert "base64" not in plain and "makes 1 NaN" in plain
    arrays = np.load(io.BytesIO(base64.b64decode(re.search(r'base64,([^"]+)', whole)[1])))
    np.testing.assert_array_equal(arrays["w"], np.float32([0.4171, 0.4172]))


def test_weights_over_the_limit_are_refused(monkeypatch):
    monkeypatch.setattr(reporting, "MAX_REPORTED_WEIGHT_BYTES", 4)
    with pytest.raises(passlens.Unsupported, match="Send the model beside it"):
        passlens.report(with_secrets(), weights=True)


def test_a_reason_keeps_its_names_and_counts():
    reason = "'layer.0/x 1.5' has 3 users, and gives f32[2] = [1, -2.5] with epsilon 1e-12 and 0.25."
    assert without_values(reason) == "'layer.0/x 1.5' has 3 users, and gives f32[2] = … with epsilon … and …."


def test_a_models_text_stays_text():
    b = passlens.Builder()
    graph = b.finish(**{HOSTILE: b.op("Relu", b.op("Identity", b.input(f"{HOSTILE}1", "f32[2]")), name=HOSTILE * 2)})
    compilation = passlens.load(graph, HOSTILE).compile()
    page = Parsed(passlens.report(compilation, [compilation.run(), passlens.BadInput(HOSTILE)]).html)
    assert [tag for tag, _ in page.tags if tag in ("script", "img")] == ["script"]
    assert page.text.count(HOSTILE) > 5


def test_it_has_every_stage_and_the_hazards_and_fetches_nothing():
    compilation = passlens.load_sample("race").compile()
    page = Parsed(passlens.report(compilation).html)
    assert sum(tag == "section" for tag, _ in page.tags) == 1 + len(compilation.stages)
    assert sum(tag == "svg" for tag, _ in page.tags) == 1 + sum(bool(x.rewrites) for x in compilation.stages)
    assert "Add the control input ^deposit_100" in page.text and "AssignAddVariableOp" in page.text
    ids = [attrs["id"] for _, attrs in page.tags if "id" in attrs]
    links = [attrs[name] for _, attrs in page.tags for name in ("href", "src") if name in attrs]
    assert len(set(ids)) == len(ids) and {link.removeprefix("#") for link in links} <= set(ids)


@pytest.mark.parametrize("name", [name for name in SAMPLES if name in ("loop", "lookup", "custom", "feed")])
def test_other_kinds_of_model_have_a_report(name):
    assert "Diff (" in passlens.report(passlens.load_sample(name), max_boxes=10).html


def test_a_stage_shows_as_svg_in_a_notebook():
    svg = passlens.load_sample("transformer").compile().stage("fuse")._repr_svg_()
    assert svg.startswith("<svg") and "Gelu" in svg
