"""A column or a keyword is used, named as unused, or refused."""

import pandas as pd
import pytest
from click.testing import CliRunner

import mdpkit as mk
from mdpkit.cli.check import command as check_command
from tests.support.tables import FIXTURES, HEAD, rows_of


@pytest.mark.parametrize("heading", ["revenue", "Sales revenue (EUR)", "income", "Benefit"])
def test_income_beside_a_cost_is_refused(load, heading):
    text = f"state,action,next_state,probability,{heading},cost\na,go,a,1,100.0,10\n"
    with pytest.raises(mk.ModelError, match=heading[:6]):
        load(text)
    for way_out in {"ignore": [heading]}, {"columns": {"cost": "cost"}}:
        assert load(text, **way_out).unused_columns == (heading,)


@pytest.mark.parametrize("heading", ["discount", "Discount factor"])
def test_a_column_that_would_change_the_model_is_refused(load, heading):
    text = f"{HEAD},{heading}\na,go,a,1,1,2\n"
    with pytest.raises(mk.ModelError, match=r"line 1: the column .* does not read.\n.*--ignore"):
        load(text)
    with pytest.raises(mk.ModelError, match="does not read"):
        mk.MDP.from_rows(pd.read_csv("m.csv"), discount=0.5)
    assert rows_of(load(text, ignore=heading)) == [("a", "go", "a", 1, 1)]


@pytest.mark.parametrize("chances", [(1, 0, 0.5, 0.5), (70, 30, 40, 60)])
def test_normalize_does_not_pool_two_tables(load, chances):
    rows = "a,go,a,{},1,60\na,go,b,{},1,60\na,go,a,{},1,61\na,go,b,{},1,61\n".format(*chances)
    with pytest.raises(mk.ModelError, match=r"lines 2-5: .* 2 whole sets .* 'age'"):
        load(f"{HEAD},age\n{rows}", normalize=True)
    mean = pytest.approx([chance / sum(chances) for chance in chances if chance])
    for text, options in [
        (f"{HEAD},age\n{rows}", {"ignore": ["age"]}),
        (f"{HEAD},idoutcome\n{rows}", {}),
        (f"{HEAD},age\n{rows}".replace("probability", "count"), {}),
    ]:
        assert [row[3] for row in rows_of(load(text, normalize=True, **options))] == mean


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_check_names_the_unused_columns(tmp_path, suffix):
    frame = pd.read_csv(FIXTURES / "machine.csv").assign(price=1.5, notes="checked")
    mk.save(frame, path := tmp_path / f"m.{suffix}")
    for mdp in mk.load(path, discount=0.9), mk.MDP.from_rows(frame, discount=0.9):
        assert mk.check(mdp).unused_columns == ("price", "notes")
    output = CliRunner().invoke(check_command, [str(path), "--ignore", "price"]).output
    assert "Columns not used       'price', 'notes'" in output


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "npz", "drn", "mdp"])
@pytest.mark.parametrize("keyword", ["minimise", "gamma"])
def test_an_unknown_keyword_is_refused(tmp_path, suffix, keyword):
    mk.save(mk.MDP.from_rows([(0, 0, 0, 1, 1)], discount=0.5), path := tmp_path / f"m.{suffix}")
    with pytest.raises(mk.ModelError, match=keyword):
        mk.load(path, discount=0.5, **{keyword: True})


def test_only_a_column_that_exists_can_be_ignored(load):
    with pytest.raises(mk.ModelError, match="no column is headed 'age'"):
        load(f"{HEAD}\na,go,a,1,1\n", ignore=["age"])
