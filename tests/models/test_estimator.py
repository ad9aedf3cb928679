from coase.models.estimator import TokenEstimator
from tests.models.conversation import OPENING, SCRIPTED, TOOLS, request

LONG = [*OPENING, {"role": "user", "content": "word " * 20_000}]
MORE = {"role": "user", "content": "é" * 100}


def counted():
    estimator = TokenEstimator()
    estimator.record_count(request(SCRIPTED, LONG), 21_000)
    return estimator


def test_a_first_prompt_is_bounded_by_its_bytes():
    size = TokenEstimator().estimate(request(SCRIPTED, LONG))
    assert 100_000 < size.at_most < 103_000 and 25_000 < size.likely < 33_000


def test_a_history_that_grew_is_bounded_by_the_last_count_and_the_new_bytes():
    size = counted().estimate(request(SCRIPTED, [*LONG, MORE]))
    assert 21_200 < size.at_most < 21_300 and 21_000 < size.likely < 21_100


def test_the_last_count_is_not_trusted_for_any_other_prompt():
    for other in (
        request(SCRIPTED, [MORE, *LONG[1:], MORE]),
        request(SCRIPTED, LONG, TOOLS[:1]),
        request("openai/other", LONG),
    ):
        assert counted().estimate(other) == TokenEstimator().estimate(other)
