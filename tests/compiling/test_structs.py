import copy
import gc
import os
import subprocess
import sys

import numpy as np
import pytest

from mdpkit.compiling.elements import check_index
from mdpkit.compiling.structs import Bound, Struct, allocating_entry, entry, in_python
from mdpkit.runtime.randomness import Random, seed_sequence


class Account(Struct):
    fee = 1

    def pay(self, amount):
        self.history[-1] = amount
        self.balance += self.net(amount)

    def net(self, amount):
        return amount - self.fee

    @in_python
    def audit(self, limit: float) -> tuple[int, bool]:
        if limit < 0:
            raise KeyError("the books are missing")
        self.history = np.zeros(5)
        return 7, self.balance > limit


class FreeAccount(Account):
    def net(self, amount):
        return amount


@entry
def pay(account: Account, amount: float) -> float:
    account.pay(amount)
    return account.balance


@entry
def pay_and_audit(bank, limit):
    return bank.pay(10.0), bank.account.audit(limit), len(bank.account.history)


def bank_of(kind):
    account = kind(balance=0.0, history=np.zeros(2))
    return Struct(account=account, pay=Bound(pay, account))


def test_compiled_code_follows_inheritance_and_sees_what_python_changes():
    assert pay_and_audit(bank_of(Account), 9.5) == (9.0, (7, False), 5)
    assert pay_and_audit(bank_of(FreeAccount), 9.5) == (10.0, (7, True), 5)


def test_users_arrays_keep_negative_indices():
    account = Account(balance=0.0, history=np.zeros(2))
    pay(account, 4.0)
    assert account.history.tolist() == [0, 4]


class Shelf(Struct):
    def take(self, place):
        check_index(place, 3)
        return place


@pytest.mark.parametrize("place", [-1, 3])
def test_users_methods_check_indices(place):
    take = entry(lambda shelf, place: shelf.take(place))
    assert take(Shelf(), 2) == Shelf().take(2) == 2
    with pytest.raises(IndexError):
        take(Shelf(), place)


def test_python_exceptions_pass_through_compiled_code():
    with pytest.raises(KeyError, match="books"):
        pay_and_audit(bank_of(Account), -1.0)


def test_a_field_keeps_its_type_and_a_struct_is_never_copied():
    account = Account(balance=0.0, history=np.zeros(2))
    with pytest.raises(TypeError, match="history"):
        account.history = np.zeros(2, np.int32)
    with pytest.raises(TypeError, match="addresses"):
        copy.copy(account)


def test_our_code_is_cached_on_disk_and_users_code_is_not(tmp_path):
    script = """if True:
        import sys
        from mdpkit.compiling.structs import Bound, Struct
        from mdpkit.learning.values.features.base import Encoder, _encode
        class Mine(Encoder):
            def encode(self):
                return 1
        Bound(_encode, Encoder(0, 0, 0)), Bound(_encode, Mine(0, 0, 0))
        print(sum(_encode.stats.cache_hits.values()))
    """
    environment = os.environ | {"MDPKIT_CACHE": str(tmp_path)}
    hits = [subprocess.check_output([sys.executable, "-c", script], env=environment) for _ in "ab"]
    assert [int(count) for count in hits] == [0, 1]
    assert len(list(tmp_path.glob("_encode-*"))) == 1


def test_a_generator_is_shared_with_python_and_let_go_with_its_struct():
    draw = allocating_entry(lambda struct: struct.rng.random())
    draw(Struct(rng=np.random.default_rng()))
    rng, expected = np.random.default_rng(3), np.random.default_rng(3).random(3)
    references, struct = sys.getrefcount(rng), Struct(rng=rng)
    assert [draw(struct), rng.random(), draw(struct)] == expected.tolist()
    del struct
    gc.collect()
    assert sys.getrefcount(rng) == references


def test_random_bits_equal_numpys_sfc64():
    @entry
    def draw(random, out):
        for k in range(len(out)):
            out[k] = random.bits()

    draw(Random(5, 1), bits := np.zeros(100, np.uint64))
    assert (bits == np.random.SFC64(seed_sequence(5, 1)).random_raw(100)).all()
