"""A scripted server that also gives log-probabilities."""

import math
import re
from dataclasses import replace

from scripted import Reply, _as_json, _bare

SURE = 0.999
UNSURE = 0.2


def giving(server, script, probability):
    """Have the server reply by the script, and give each token `probability(call, token)` where it is asked to."""

    def with_log_probabilities(call):
        reply = script(call)
        if not isinstance(reply, Reply):
            reply = Reply(_bare(reply)) if server.takes_grammars else _as_json(call, reply)
        if call.body.get("logprobs"):
            tokens = re.findall(r"\w+|\W", reply.text)
            logprobs = [{"token": token, "logprob": math.log(probability(call, token))} for token in tokens]
            return replace(reply, logprobs=logprobs)
        return reply

    server.script = with_log_probabilities


def always(probability):
    return lambda call, token: probability


def unsure_of(*words):
    """Doubt every token of the reply to a question with one of these words."""
    return lambda call, token: UNSURE if any(word in call.question for word in words) else SURE
