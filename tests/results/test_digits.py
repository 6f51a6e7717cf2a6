from decimal import Decimal

from hypothesis import given, settings
from hypothesis import strategies as st

from mdpkit.results.digits import number_text, number_texts

NUMBERS = st.builds(lambda m, e: m * 10.0**e, st.floats(-9, 9), st.integers(-15, 15))


@settings(max_examples=300)
@given(st.lists(st.tuples(NUMBERS, NUMBERS.map(abs)), min_size=1, max_size=3))
def test_the_truth_is_within_one_unit_of_the_last_digit(pairs):
    values, errors = zip(*pairs, strict=True)
    for texts in number_texts(values, errors), list(map(number_text, values, errors)):
        for text, value, error in zip(texts, values, errors, strict=True):
            shown = Decimal(0 if text[0] == "±" else text)
            unit = Decimal(text[1:]) if text[0] == "±" else Decimal(10) ** shown.as_tuple().exponent
            assert abs(shown - Decimal(value)) + Decimal(error) <= unit * Decimal("1.001")


def test_noise_about_zero_is_shown_as_zero():
    assert number_texts([-3e-17, 2.5], [1e-15, 1e-15]) == ["0.000", "2.500"]
