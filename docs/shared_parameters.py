"""A griffe extension: a class's reference lists all its parameters, wherever they are described."""

import inspect
import pkgutil
import re

import griffe

import pyquant as pq

METHODS = ("fit", "quantify", "predict", "predict_samples")
SECTION = re.compile(r"^Parameters\n-+\n(.*?)(?=^\w[\w ]*\n-{4,}$|\Z)", re.DOTALL | re.MULTILINE)
ENTRY = re.compile(r"^(\S.*?)( : .*)?\n((?:[ \t].*\n?|\n)*)", re.MULTILINE)
LATER = re.compile(r"^\w[\w ]*\n-{4,}$|\Z", re.MULTILINE)


def described(home: type) -> dict[str, tuple[str, str]]:
    """Each parameter's type and text in the docstring of this very class."""
    section = SECTION.search(inspect.cleandoc(vars(home).get("__doc__") or "") + "\n")
    return {
        name.strip(): (kind, text.rstrip())
        for names, kind, text in ENTRY.findall(section[1] if section else "")
        for name in names.split(",")
    }


def declare_options(cls: griffe.Class, home: type) -> None:
    """griffe cannot see the constructor that `with_options` writes."""
    options = [griffe.Parameter("self")]
    for name, option in inspect.signature(home).parameters.items():
        cls.members.pop(name, None)
        options.append(
            griffe.Parameter(
                name,
                annotation=inspect.formatannotation(option.annotation).removeprefix("typing."),
                kind=griffe.ParameterKind[option.kind.name.lower()],
                default=None if option.default is option.empty else repr(option.default),
            )
        )
    cls.set_member("__init__", griffe.Function("__init__", parameters=griffe.Parameters(*options)))


class SharedParameters(griffe.Extension):
    def on_class_members(self, *, cls: griffe.Class, **_: object) -> None:
        if cls.docstring is None or cls.parent.is_class or "._" in cls.path:
            return
        home = pkgutil.resolve_name(cls.path)
        if not hasattr(home, "get_params"):
            return
        declare_options(cls, home)
        known: dict[str, tuple[str, str]] = {}
        for source in (*home.__mro__, pq.Quantifier, pq.Composite, pq.ACC):
            for name, (kind, text) in described(source).items():
                if text and name not in known:
                    known[name] = kind, text
        entries = [
            f"{name}{known[name][0]}\n{known[name][1]}\n"
            for name in inspect.signature(home).parameters
            if name in known
        ]
        rest = SECTION.sub("", cls.docstring.value + "\n")
        at = LATER.search(rest).start()
        listed = "".join(["\nParameters\n----------\n", *entries, "\n"]) if entries else ""
        if issubclass(home, pq.Quantifier) and home is not pq.Quantifier:
            links = (f"[`{name}`][pyquant.Quantifier.{name}]" for name in METHODS)
            listed = f"\nMethods: {', '.join(links)}.\n{listed}"
        cls.docstring.value = rest[:at] + listed + rest[at:]
