"""Following printed rules as a person would, with nothing but their text."""

import re


def _holds(phrase, facts, curve):
    def value(term):
        if re.fullmatch(r"-?[\d.]+(e[-+]?\d+)?", term):
            return float(term)
        if term == "its threshold":
            (name, *spans), (_, *limits) = curve
            limit = next(x for s, x in zip(spans, limits, strict=True) if _among(facts[name], s))
            return float(limit.replace("never", "nan"))
        return amount(term, facts)

    if " is " in phrase:
        name, listed = phrase.split(" is ")
        if listed.startswith("not "):
            return str(facts[name]) != listed[4:]
        return any(_among(facts.get(name, "absent"), x) for x in re.split(", | or ", listed))
    parts = re.split(" ([≤≥=]) ", phrase)
    terms = [value(term) for term in parts[::2]]
    return all(
        {"≤": a <= b, "≥": a >= b, "=": a == b}[sign]
        for a, sign, b in zip(terms, parts[1::2], terms[1:], strict=False)
    )


def _among(value, span):
    if isinstance(value, str | bool) or span == "absent":
        return str(value) == span
    ends = span.split(" to ")
    return span[-1].isdigit() and float(ends[0]) <= value <= float(ends[-1])


def amount(text, facts):
    """The value of a sum such as "65 - (stock + due)"; NaN where a variable is no number."""
    for name in sorted(facts, key=len, reverse=True):
        number = isinstance(facts[name], int | float)
        text = text.replace(name, f"({facts[name]})" if number else "?")
    return eval(text) if re.fullmatch(r"[-+()\d. e]+", text) else float("nan")


def follow(text, facts):
    """Return the words of the action that rules give for some variables' values."""
    lines = text.splitlines()
    for number, line in enumerate(lines):
        action, _, condition = re.sub("^(otherwise|always) ", "", line).partition(" if ")
        rows = lines[number + 1 : number + 3]
        curve = [re.split(r":? {3,}", row.strip()) for row in rows]
        if line[0] != " " and all(_holds(x, facts, curve) for x in condition.split(" and ") if x):
            name, is_formula, formula = re.sub(r" \(up to .*", "", action).partition(" = ")
            return f"{name} {amount(formula, facts):g}" if is_formula else action
    raise AssertionError(f"No rule fits {facts}")
