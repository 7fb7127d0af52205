from itertools import combinations

import numpy as np
import pytest

from viz.drawing import error_colouring, looks, palette, value_colourings
from viz.page.charts import SERIES

# On linear RGB, from Machado, Oliveira and Fernandes (2009), at full severity.
VISIONS = {
    "normal": np.eye(3),
    "protanopia": [[0.152286, 1.052583, -0.204868], [0.114503, 0.786281, 0.099216], [-0.003882, -0.048116, 1.051998]],
    "deuteranopia": [[0.367322, 0.860646, -0.227968], [0.280085, 0.672501, 0.047413], [-0.01182, 0.04294, 0.968881]],
    "tritanopia": [[1.255528, -0.076749, -0.178779], [-0.078411, 0.930809, 0.147602], [0.004733, 0.691367, 0.3039]],
}
TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
# In CIELAB, where 2.3 can just be seen.
APART = 6


def fills(module):
    return [x.fill for x in vars(module).values() if isinstance(x, palette.Tone)]


LEGENDS = {
    "families": [*(tone.fill for tone in palette._FAMILIES), "#ffffff"],
    "health": fills(value_colourings),
    "heat and error": [*(fill for fill, _ in palette.HEAT), *fills(error_colouring)],
    "backends": list(palette._BACKEND_COLOURS.values()),
    "marks": list(looks.MARK_COLOURS.values()),
    "charts": SERIES,
}


def xyz(colour, vision="normal"):
    rgb = np.array(list(bytes.fromhex(colour[1:]))) / 255
    linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    return TO_XYZ @ np.clip(VISIONS[vision] @ linear, 0, 1)


def lab(colour, vision):
    relative = xyz(colour, vision) / TO_XYZ.sum(axis=1)
    x, y, z = np.where(relative > 0.008856, np.cbrt(relative), 7.787 * relative + 16 / 116)
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])


@pytest.mark.parametrize("vision", VISIONS)
@pytest.mark.parametrize("legend", LEGENDS)
def test_the_colours_of_one_legend_can_be_told_apart(legend, vision):
    pairs = combinations(LEGENDS[legend], 2)
    assert [(a, b) for a, b in pairs if np.linalg.norm(lab(a, vision) - lab(b, vision)) < APART] == []


def test_small_text_can_be_read_on_the_fill_of_every_op():
    contrasts = [(xyz(fill)[1] + 0.05) / (xyz(looks.FAINT)[1] + 0.05) for fill in LEGENDS["families"]]
    assert min(contrasts) >= 4.5
