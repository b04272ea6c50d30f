"""Asking about a secret from an earlier answer. Stages are sent a stand-in, and their replies get the value back."""

import re
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import Any

import dspy

from sourcewise.core.sensitive import with_secrets_replaced
from sourcewise.core.source import SourceText
from sourcewise.lm.context import QUESTION

SHORTEST_WITHHELD = 3
"""A shorter value is in any prompt by chance."""
STAND_IN = "[hidden value {}]"
_STAND_IN = re.compile(r"\[hidden value \d+\]")


def withholding(secrets: Iterable[str]) -> AbstractContextManager[None]:
    """Keep these secrets out of every stage's inputs inside the `with` block."""
    withheld = QUESTION.get().withheld
    added = {secret for secret in secrets if len(secret) >= SHORTEST_WITHHELD}.difference(withheld)
    return QUESTION.update(withheld=(*withheld, *sorted(added)))


def with_stand_ins(inputs: dict[str, Any]) -> dict[str, Any]:
    """Return a call's inputs with a stand-in for each secret that is withheld."""
    stand_ins = _stand_ins()
    if not stand_ins:
        return inputs

    def hide(text: str) -> str:
        return with_secrets_replaced(text, stand_ins, stand_ins.__getitem__)

    return {name: _rewritten(value, hide) for name, value in inputs.items()}


def with_real_values(prediction: dspy.Prediction) -> dspy.Prediction:
    """Return a reply with the secrets in place of their stand-ins. It is a copy, so DSPy's trace keeps none."""
    secrets = {stand_in: secret for secret, stand_in in _stand_ins().items()}
    if not secrets:
        return prediction

    def reveal(text: str) -> str:
        return _STAND_IN.sub(lambda found: secrets.get(found[0], found[0]), text)

    return prediction.copy(**{name: _rewritten(value, reveal) for name, value in prediction.items()})


def _stand_ins() -> dict[str, str]:
    return {secret: STAND_IN.format(number) for number, secret in enumerate(QUESTION.get().withheld, 1)}


def _rewritten(value: Any, rewrite: Callable[[str], str]) -> Any:
    """Return a field's value with each of its texts rewritten."""
    if isinstance(value, SourceText):
        return SourceText(name=value.name, text=rewrite(value.text))
    if isinstance(value, list):
        return [_rewritten(item, rewrite) for item in value]
    if type(value) is str:
        return rewrite(value)
    return value
