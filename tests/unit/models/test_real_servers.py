import os

import pytest

from referee_lab.config import OpenAIModel
from tests.support.asking import check_real_model


@pytest.mark.skipif("REFEREE_LAB_SERVER" not in os.environ, reason="opt-in: see docs/models.md")
def test_a_real_server_answers_with_probabilities_and_distinct_repeats(tmp_path):
    url, name = os.environ["REFEREE_LAB_SERVER"].split()
    model = OpenAIModel(backend="openai", url=url, name=name, max_tokens=6, concurrency=1, timeout=600)
    check_real_model(model, tmp_path)
