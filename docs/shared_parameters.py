"""A griffe extension: the reference shows constructors and docstrings as they are on import."""

import inspect
import pkgutil

import griffe

import pyquant as pq

METHODS = ("fit", "quantify", "predict", "predict_samples")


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
        if "_written_doc" not in vars(home):
            return
        declare_options(cls, home)
        text = home.__doc__
        if issubclass(home, pq.Quantifier) and home is not pq.Quantifier:
            links = ", ".join(f"[`{name}`][pyquant.Quantifier.{name}]" for name in METHODS)
            text = text.replace("\nParameters\n-", f"\nMethods: {links}.\n\nParameters\n-", 1)
        cls.docstring.value = text

    def on_function_instance(self, *, func: griffe.Function, **_: object) -> None:
        if func.docstring and func.parent.path == "pyquant.evaluation.metrics":
            func.docstring.value = inspect.getdoc(pkgutil.resolve_name(func.path))
