"""The search models, on their real weights."""

import numpy as np
import pytest

from sourcewise.lm.embedders import EMBEDDER
from sourcewise.local.encoder import FILES, Encoder
from sourcewise.local.hub import download_files

pytestmark = pytest.mark.real_model
TEXTS = ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."]
SIMILARITIES = [1, 0.6660, 0.1046]
"""Of each text to the first, as the documentation of Sentence Transformers prints them."""


def similarities(encoder):
    vectors = encoder.vectors(TEXTS)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return list(vectors @ vectors[0])


@pytest.mark.parametrize(("is_quantised", "tolerance"), [(False, 0.002), (True, 0.03)])
def test_the_embedder_gives_the_published_similarities(is_quantised, tolerance):
    encoder = Encoder(download_files(EMBEDDER, FILES), is_quantised=is_quantised)
    assert similarities(encoder) == pytest.approx(SIMILARITIES, abs=tolerance)


def test_a_damaged_graph_is_built_again(home):
    folder = download_files(EMBEDDER, FILES)
    expected = similarities(Encoder(folder, is_quantised=True))
    (graph,) = home.glob("imports/*.onnx")
    graph.write_bytes(graph.read_bytes()[:1000])
    assert similarities(Encoder(folder, is_quantised=True)) == expected
