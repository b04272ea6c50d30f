"""Streaming a field to the listeners of `dspy.streamify`, whose own parser knows only DSPy's adapters."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any, Self

import dspy

from sourcewise.lm.context import LISTENERS

if TYPE_CHECKING:
    from sourcewise.lm.formatting.output_format import OutputFormat

ANSWER = "answer"


class StreamForwarder:
    """Sends each listener the new text of its field, as the reply grows.

    Without an `output_format` it cannot read an unfinished reply, and sends only what `finish` is given.
    """

    def __init__(self, listeners: list[Any], output_format: "OutputFormat | None" = None) -> None:
        self._stream = dspy.settings.send_stream
        self._output_format = output_format
        self._sent = dict.fromkeys(listeners, "")
        self._reply = ""

    def restarted(self) -> Self:
        """Forget the reply so far, since the request is sent again. What listeners have had is not repeated."""
        self._reply = ""
        return self

    def show(self, reply: str) -> None:
        """Take the whole reply so far, and send what is new in it."""
        for response in self._new_chunks(reply):
            self._send_from_thread(response)

    def watching(self, events: Iterator[Any]) -> Iterator[Any]:
        """Pass a DSPy engine's events on, and take the reply from them."""
        for event in events:
            if event.type == "delta" and event.delta.type == "text":
                self.show(self._reply + event.delta.text)
            yield event

    async def send(self, chunk: Any) -> None:
        """Take what DSPy sends to a stream: a piece of the reply, or a message for the user."""
        choices = getattr(chunk, "choices", ())
        if not choices:
            await self._stream.send(chunk)
            return
        piece = choices[0].delta.get("content") or ""
        for response in self._new_chunks(self._reply + piece):
            await self._stream.send(response)

    def finish(self, outputs: dict[str, Any]) -> None:
        """Send the rest of each value: all of it, if the reply was cached or its server does not stream."""
        streamed_answer = LISTENERS.get().streamed_answer
        for listener, sent in self._sent.items():
            name = listener.signature_field_name
            text = str(outputs.get(name, ""))
            rest = text.removeprefix(sent) if text.startswith(sent) else ""
            last_chunk = dspy.streaming.StreamResponse(listener.predict_name, name, rest, is_last_chunk=True)
            self._send_from_thread(last_chunk)
            if name == ANSWER and streamed_answer is not None:
                streamed_answer.append(text)

    def _send_from_thread(self, chunk: Any) -> None:
        import anyio.from_thread

        anyio.from_thread.run(self._stream.send, chunk)

    def _new_chunks(self, reply: str) -> Iterator[Any]:
        self._reply = reply
        if self._output_format is None:
            return
        for listener, sent in self._sent.items():
            name = listener.signature_field_name
            text = self._output_format.written_so_far(reply, name)
            if text.startswith(sent) and text != sent:
                self._sent[listener] = text
                yield dspy.streaming.StreamResponse(
                    listener.predict_name, name, text.removeprefix(sent), is_last_chunk=False
                )


def forwarder_for(stage: dspy.Predict, output_format: "OutputFormat") -> StreamForwarder | None:
    """Return a forwarder to those who listen to this stage, if any do. A listener to `answer` hears the final one."""
    gives_final_answer = LISTENERS.get().streamed_answer is not None
    listeners = []
    for listener in _stream_listeners():
        name = listener.signature_field_name
        is_listening = gives_final_answer if name == ANSWER else listener.predict is stage
        if is_listening and name in stage.signature.output_fields:
            listeners.append(listener)
    if not listeners:
        return None
    return StreamForwarder(listeners, output_format)


@contextmanager
def streaming_the_answer() -> Iterator[dict[str, Any]]:
    """Send listeners the `answer` that is put in the yielded dict, unless a stage has already streamed one."""
    streamed: list[str] = []
    final: dict[str, Any] = {}
    with LISTENERS.update(streamed_answer=streamed):
        yield final
    if streamed:
        return
    listeners = [listener for listener in _stream_listeners() if listener.signature_field_name == ANSWER]
    if listeners:
        StreamForwarder(listeners).finish(final)


def without_streaming_the_answer() -> AbstractContextManager[None]:
    """Keep listeners from the `answer` of any stage inside the `with` block, since that is not the final one."""
    return LISTENERS.update(streamed_answer=None)


def _stream_listeners() -> list[Any]:
    if dspy.settings.send_stream is None:
        return []

    import anyio.from_thread  # only now: most calls have no listener

    try:
        anyio.from_thread.run_sync(bool)
    except RuntimeError:  # only the thread that DSPy started can reach the stream
        return []
    return list(dspy.settings.stream_listeners or [dspy.streaming.StreamListener(ANSWER)])
