from dataclasses import dataclass

import numpy as np
import pytest

import mdpkit as mk

MDP = mk.MDP.from_rows([("s", "stay", "s", 1, 1)], discount=0.5)
BONUS = 0.0


@dataclass(frozen=True)
class Reaching(mk.Learner):
    slot: int = 0
    state: int = 0
    action: int = 0

    def memory(self, q, random):
        return {"notes": np.zeros(3)}

    def update(self, q, step):
        self.notes[self.slot] += 1
        error = BONUS - q.value(step.state, step.action)
        q.add(self.state, self.action, error)


@pytest.mark.parametrize("place", [{"slot": 3}, {"slot": -4}, {"state": 10**9}, {"action": -1}])
def test_an_index_out_of_range_is_an_error(place):
    with pytest.raises((IndexError, mk.ModelError), match=r"out of (bounds|range)"):
        mk.learn(MDP, Reaching(**place), steps=10)


def test_a_new_run_reads_the_rule_s_globals_anew(monkeypatch):
    for bonus in (0.0, 5.0):
        monkeypatch.setitem(globals(), "BONUS", bonus)
        assert mk.learn(MDP, Reaching(slot=-1), steps=10).value("s") == bonus


class WithArray(mk.Learner):
    def update(self, q, step):
        q.add(step.state, step.action, np.array([step.reward, 1.0])[0])


class WithList(mk.Learner):
    def update(self, q, step):
        q.add(step.state, step.action, sum([step.reward, 1.0]))


@pytest.mark.parametrize("rule", [WithArray, WithList])
def test_allocating_gets_an_error_of_one_line(rule):
    with pytest.raises(mk.ModelError, match=r"^.*line \d+: With\w+.update makes an array.*$"):
        mk.learn(MDP, rule(), steps=10)
