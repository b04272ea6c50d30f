"""Streaming a field to the listeners of `dspy.streamify`, whose own parser knows only DSPy's adapters."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Self

import anyio.from_thread
import dspy
from dspy.streaming import StreamListener, StreamResponse

from sourcewise.lm.context import FORM, LISTENERS

ANSWER = "answer"


class StreamForwarder:
    """Sends each listener the new text of its field, as the reply grows."""

    def __init__(self, listeners: list[Any]) -> None:
        self._stream, self._form = dspy.settings.send_stream, FORM.get()
        self._sent = dict.fromkeys(listeners, "")
        self._reply = ""

    def restarted(self) -> Self:
        """Forget the reply so far, since the request is sent again. What listeners have had is not repeated."""
        self._reply = ""
        return self

    def show(self, reply: str) -> None:
        """Take the whole reply so far."""
        for response in self._news(reply):
            anyio.from_thread.run(self._stream.send, response)

    def watching(self, events: Iterator[Any]) -> Iterator[Any]:
        """Pass a DSPy engine's events on, and take the reply from them."""
        for event in events:
            if event.type == "delta" and event.delta.type == "text":
                self.show(self._reply + event.delta.text)
            yield event

    async def send(self, chunk: Any) -> None:
        """Take what DSPy sends to a stream: a piece of the reply, or a message for the user."""
        pieces = [choice.delta.get("content") or "" for choice in getattr(chunk, "choices", ())]
        for response in self._news(self._reply + pieces[0]) if pieces else [chunk]:
            await self._stream.send(response)

    def finish(self, outputs: dict[str, Any]) -> None:
        """Send the rest of each value: all of it, if the reply was cached or its server does not stream."""
        for listener, sent in self._sent.items():
            name = listener.signature_field_name
            text = str(outputs.get(name, ""))
            rest = text[len(sent) :] if text.startswith(sent) else ""
            anyio.from_thread.run(self._stream.send, StreamResponse(listener.predict_name, name, rest, True))
            if name == ANSWER and (streamed := LISTENERS.get().streamed_answer) is not None:
                streamed.append(text)

    def _news(self, reply: str) -> Iterator[StreamResponse]:
        self._reply = reply
        for listener, sent in self._sent.items():
            text = self._form.written_so_far(reply, listener.signature_field_name) if self._form else ""
            if text.startswith(sent) and text != sent:
                self._sent[listener] = text
                yield StreamResponse(listener.predict_name, listener.signature_field_name, text[len(sent) :], False)


def relay_for(stage: Any) -> StreamForwarder | None:
    """A relay to those who listen to this stage, if any do."""
    names = set(stage.signature.output_fields) - ({ANSWER} if LISTENERS.get().streamed_answer is None else set())
    listeners = [
        each
        for each in _listeners()
        if each.signature_field_name in names and (each.predict is stage or each.signature_field_name == ANSWER)
    ]
    return StreamForwarder(listeners) if listeners else None


@contextmanager
def streaming_the_answer() -> Iterator[dict[str, Any]]:
    """Listeners to `answer` get the one that is put in the yielded dict, unless a stage has already streamed it."""
    streamed, final = list[str](), dict[str, Any]()
    with LISTENERS.update(streamed_answer=streamed):
        yield final
    if not streamed and (listeners := [each for each in _listeners() if each.signature_field_name == ANSWER]):
        StreamForwarder(listeners).finish(final)


def without_streaming_the_answer() -> AbstractContextManager[None]:
    """Keep listeners from the `answer` of any stage inside the `with` block, since that is not the final one."""
    return LISTENERS.update(streamed_answer=None)


def _listeners() -> list[Any]:
    if dspy.settings.send_stream is None:
        return []
    try:
        anyio.from_thread.run_sync(bool)
    except RuntimeError:  # only the thread that DSPy started can reach the stream
        return []
    return list(dspy.settings.stream_listeners or [StreamListener(ANSWER)])


Relay = StreamForwarder
