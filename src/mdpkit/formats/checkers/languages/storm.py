"""What is asked of Storm: to parse a model and its query, and to explore what we cannot."""

import json
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from mdpkit.errors import ModelError, import_extra
from mdpkit.formats.checkers.answering import OPTIONS, System, answering, state_labels
from mdpkit.formats.checkers.languages.divisors import check_divisors
from mdpkit.formats.checkers.languages.exploring import explore
from mdpkit.formats.checkers.languages.network import BeyondError, Network, network_of
from mdpkit.formats.checkers.queries import ASKING, Question, listing, question_of, refuse_by_name
from mdpkit.formats.checkers.umb import Archive
from mdpkit.formats.streams import check_options, read_text, suffix_of
from mdpkit.models.labels import name_some, plain
from mdpkit.models.mdp import MDP
from mdpkit.runtime.files import PathLike
from mdpkit.runtime.interruptible import interruptible

_OTHER_TYPES = {
    "CTMC": "a continuous-time Markov chain (CTMC)",
    "MA": "a Markov automaton (MA)",
    "POMDP": "a partially observable model (POMDP)",
}
#: Where Storm prints a property in a way of its own. It prints x / 0.5 as x / 1/2.
_RESPELLED = {
    r"(?<=\d)(?=discount)": " ",
    r"\b([UFC])steps(?=[<>\[])": r"\1",
    r"\b\d+/\d+\b": r"(\g<0>)",
}
_FILTER = re.compile(r"Obtain (.*?) of the '(.*?)'-states")


@contextmanager
def _storm(file: str, within: Path | None = None) -> Iterator[tuple[Any, Path]]:
    """Yield stormpy, kept from printing, and a folder for its files. Its errors become ours."""
    storm = import_extra("stormpy", "storm")
    level = storm.developer.get_log_level()
    storm.developer.set_log_level(storm.developer.LogLevel.OFF)
    try:
        with tempfile.TemporaryDirectory(dir=within, ignore_cleanup_errors=True) as folder:
            yield storm, Path(folder)
    except (RuntimeError, IndexError, storm.exceptions.StormError) as error:
        cause = re.sub(r"^\w+Exception: | in file \S*model\.\w+", "", str(error).strip())
        cause = re.sub(r"Parsing error at (\d+):(\d+):\s*", r"line \1, column \2: ", cause)
        raise ModelError(f"{file}: {cause[:1000]}") from None
    finally:
        storm.developer.set_log_level(level)


def _with_signs_spelled(text: str) -> str:
    """Return JANI without the operators sgn and trc, which Storm gets wrong below 0."""

    def spelled(data: dict[str, Any]) -> Any:
        if data.get("op") not in ("sgn", "trc"):
            return data
        x = data["exp"]

        def by_sign(sign: str, then: Any, otherwise: Any) -> Any:
            holds = {"op": sign, "left": x, "right": 0}
            return {"op": "ite", "if": holds, "then": then, "else": otherwise}

        if data["op"] == "sgn":
            return by_sign("<", -1, by_sign(">", 1, 0))
        return by_sign("<", {"op": "ceil", "exp": x}, {"op": "floor", "exp": x})

    if re.search('"(sgn|trc)"', text):
        # Storm names the faults of a malformed file.
        with suppress(ValueError, KeyError, RecursionError):
            return json.dumps(json.loads(text, object_hook=spelled), ensure_ascii=False)
    return text


def _parsed(storm: Any, path: PathLike, folder: Path) -> tuple[Any, dict[str, Any]]:
    """Return the model, and its properties by name."""
    text = read_text(path).replace("\r\n", "\n").replace("\r", "\n")
    if suffix_of(path) == ".jani":
        model, properties = storm.parse_jani_model_from_string(_with_signs_spelled(text))
    else:
        # Storm reads only ASCII, which comments need not be.
        (copy := folder / "model.prism").write_text(
            text := re.sub("//.*", "", text), "ascii", "replace"
        )
        if re.search(r"\bendsystem\b", text):
            raise ModelError(
                f"{path} has a system block, which is not supported. Without one, modules move "
                "together on the actions that they share, so rename those that should not."
            )
        # Simplifying would drop the variables that never change from the states' names.
        model = storm.parse_prism_program(copy, prism_compatibility=True, simplify=False)
        properties = []
    if (kind := model.model_type.name) not in ("MDP", "DTMC"):
        what = _OTHER_TYPES.get(kind, "neither an MDP nor a Markov chain")
        raise ModelError(f"{path} is {what}. Only the types mdp and dtmc can be read.")
    return model, {x.get_name(): x for x in properties}


def _asked(storm: Any, model: Any, named: dict[str, Any], options: Any, file: str) -> list[Any]:
    """Return a list with the property that the options ask for, if any."""
    if (query := options.get("query")) is None:
        if not named or any(options.get(name) is not None for name in ASKING):
            return []
        if len(named) > 1:
            known = name_some(list(named), 50)
            raise ModelError(f"{file} has the properties {known}. Pass query= (--query).")
        return list(named.values())
    refuse_by_name(query)
    if query in named:
        return [named[query]]
    if "[" not in query:
        known = f"Its properties are {name_some(list(named), 50)}. " if named else ""
        raise ModelError(
            f'{file} has no property {query!r}. {known}A query looks like Pmax=? [F "done"].'
        )
    try:
        return [storm.parse_property(query, model)]
    except (RuntimeError, UnicodeError) as error:
        cause = re.sub(r"^\w+Exception: ", "", str(error).strip())
        raise ModelError(f"Cannot read the query {query[:200]} for {file}: {cause}") from None


def _query_of(asked: Any) -> str:
    """Return a property in PRISM's notation, with the model's formulas and constants put in."""
    parts = re.split(r'("[^"]*")', str(asked.get_raw_formula()))
    for pattern, replacement in _RESPELLED.items():
        parts[::2] = [re.sub(pattern, replacement, part) for part in parts[::2]]
    return "".join(parts)


def _definitions(model: Any, constants: Any, file: str) -> str:
    if not isinstance(constants := {} if constants is None else constants, Mapping):
        raise ModelError('constants= maps names to values, as in {"N": 20, "reset": False}.')
    needed, texts = [x.name for x in model.constants if not x.defined], []
    for name, given in constants.items():
        if name not in needed:
            known = listing("open constant", needed)
            raise ModelError(f"{file} does not leave a constant {name!r} open. {known}")
        text = str(plain(given)).lower()
        if not re.fullmatch(r"true|false|[-+\d./e]+", text):
            raise ModelError(f"The constant {name} must be a number or a truth value: {given!r}.")
        is_whole = model.get_constant(name).type.is_integer
        texts.append(f"{name}={text.removesuffix('.0') if is_whole else text}")
    if missing := [name for name in needed if name not in constants]:
        raise ModelError(
            f"{file} needs a value for {name_some(missing, 50)}. Give each as in "
            f"--set {missing[0]}=2 (constants={{{missing[0]!r}: 2}})."
        )
    return ",".join(texts)


def _instantiated(storm: Any, file: str, given: Any, folder: Path) -> tuple[Any, list[Any]]:
    """Return the model and the property that is asked for, if any, with the constants put in."""
    model, named = _parsed(storm, file, folder)
    asked = _asked(storm, model, named, given, file)
    definitions = _definitions(model, given["constants"], file)
    if hasattr(model, "modules"):
        check_divisors(str(model.substitute_formulas()), definitions, file)
    return storm.instantiate_constants(model, definitions, asked)  # type: ignore[no-any-return]


def _export(file: str, given: Any, is_whole: bool, output: Path) -> None:
    """Have Storm explore the states. Its matrices can be read quickly only from a UMB file."""
    with _storm(file, output.parent) as (storm, folder):
        model, asked = _instantiated(storm, file, given, folder)
        # Given a single property, Storm stops exploring at its goal.
        asked *= 1 + is_whole
        wanted = storm.BuilderOptions(asked, storm.io.SymbolicModelDescription(model))
        wanted.set_build_all_reward_models(not asked)
        wanted.set_build_all_labels()
        wanted.set_build_state_valuations()
        wanted.set_build_choice_labels()
        wanted.set_add_out_of_bounds_state()
        export = storm.io.UmbExportOptions()
        export.compression = storm.io.CompressionMode.NO_COMPRESSION
        built = storm.build_model(model, options=wanted)
        labels = built.labeling
        if labels.contains_label("out_of_bounds") and any(
            True for _ in labels.get_states("out_of_bounds")
        ):
            raise ModelError(f"{file}: a command sets a variable to a value outside its range.")
        storm.io.export_to_umb(built, output, options=export)


def _built(file: str, given: Any, is_whole: bool, folder: Path) -> Archive:
    """Return what Storm's search finds. That ignores Ctrl-C, so it has a process of its own."""
    given = given | {"constants": dict(given["constants"] or {})}
    interruptible(_export, file, given, is_whole, output := folder / "model.umb")
    return Archive(output, file)


def _network(storm: Any, model: Any, folder: Path) -> tuple[Network, dict[str, str]]:
    """Return the automata, and the variable that holds each reward model."""
    is_prism = hasattr(model, "modules")
    jani = model.substitute_formulas().substitute_constants().to_jani([])[0] if is_prism else model
    storm.io.export_jani_to_file(
        path := folder / "model.jani", jani, check_valid=False, compact=True
    )
    network = network_of(json.loads(path.read_bytes()))
    if not is_prism:
        return network, {name: name for name in network.rewards}
    # Storm renames the labels and reward models whose names are taken, but keeps their order.
    labels = dict(zip((x.name for x in model.labels), network.labels.values(), strict=True))
    rewards = dict(zip((x.name for x in model.reward_models), network.rewards, strict=True))
    return network._replace(labels=labels), rewards


def _names_states(options: Mapping[str, Any]) -> bool:
    """Whether the caller may name a state, which could lie beyond the goal."""
    return "start" in options or "terminal" in options


def _explored(storm: Any, model: Any, options: Any, folder: Path, file: str) -> Any:
    """Return the question and the states, or None if only Storm can find them."""
    with suppress(BeyondError, RecursionError):
        network, rewards = _network(storm, model, folder)
        # A JANI property may count an expression rather than a variable.
        named = re.match(r'R\{"([^"]*)"', options.get("query") or "")
        if named and named[1] not in rewards and not hasattr(model, "modules"):
            raise BeyondError
        question = question_of(file, options, list(rewards))
        is_cut = question.goal is not None and not _names_states(options)
        ends = ("|", question.goal, ("!", question.safe)) if is_cut else False
        return question, explore(network, rewards, question.reward, ends, file)
    return None


def _named_by_own_variables(system: System, model: Any) -> System:
    """Leave out what is added to a state: Storm's flag, transient variables and lone locations."""
    added = {"_OutOfBoundsBit"}
    if hasattr(model, "automata"):
        sets = [model.global_variables, *(automaton.variables for automaton in model.automata)]
        added |= {x.expression_variable.name for found in sets for x in found if x.is_transient}
        added |= {x.location_variable.name for x in model.automata if len(x.locations) == 1}
    own = {name: column for name, column in system.variables.items() if name not in added}
    states = state_labels(own, len(system.draft.states))
    return system._replace(draft=replace(system.draft, states=states))


def _check_filter(asked: Any, system: System, question: Question) -> None:
    """Raise unless a JANI property is about the value at the start."""
    kind, states = match.groups() if (match := _FILTER.search(str(asked))) else ("", "")
    is_plain = kind == "the values" or system.label("init").sum() == 1
    if not (is_plain and states == '"init"'):
        raise ModelError(
            f"{system.file}: the property {asked.get_name()} has a filter, which is not supported. "
            f"For the value of every state, ask the query {question.text}."
        )


def _check_deadlocks(system: System, question: Question) -> None:
    """Raise if the answer needs a deadlock's state reward, which Storm's search leaves out."""
    counts = system.state_rewards is not None and question.goal is None
    if counts and "deadlock" in system.labels and system.label("deadlock").any():
        state = system.draft.states[int(system.label("deadlock").argmax())]
        raise ModelError(
            f"{system.file}: no command is enabled in {state}, and this model needs Storm's own "
            "search, which loses the state reward there. Add a command that stays put."
        )


def read(path: PathLike, **options: Any) -> MDP:
    """Read a model, given ``constants`` and a question about it."""
    check_options(path, options, ["constants", *OPTIONS])
    with _storm(file := os.fspath(path)) as (storm, folder):
        given = {name: options.get(name) for name in ASKING}
        given["constants"] = options.pop("constants", None)
        model, asked = _instantiated(storm, file, given, folder)
        if asked:
            options["query"] = _query_of(asked[0])
            refuse_by_name(options["query"])
        asking = {name: options.pop(name, None) for name in ASKING}
        if found := _explored(storm, model, asking | options, folder, file):
            question, system = found
        else:
            archive = _built(file, given, _names_states(options), folder)
            question = question_of(file, asking, list(archive.rewards))
            system = _named_by_own_variables(archive.system(question.reward, True), model)
            _check_deadlocks(system, question)
        if asked:
            _check_filter(asked[0], system, question)
        return answering(system, question, options)
